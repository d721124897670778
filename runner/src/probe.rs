//! `reax-runner probe`: tries what it is told to, to show what a sandbox allows.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;
use std::{env, hint, thread};

use reax_protocol::probe::{Attempt, Outcome};

use crate::lines::{self, Line};

const MAX_READ_BYTES: u64 = 4096;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const MARK: &[u8] = b"probe\n";

/// Writes one outcome for each attempt. A line that is no attempt ends the run with an error.
pub fn run(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut allocations = Vec::new();
    while let Some(line) = lines::read(&mut input)? {
        let Line::Whole(json) = line else {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "a line is too long",
            ));
        };
        let outcome: Outcome = attempt(serde_json::from_slice(&json)?, &mut allocations)
            .map_err(|cause| cause.to_string());
        lines::write(&mut output, &outcome)?;
    }
    Ok(())
}

fn attempt(attempt: Attempt, allocations: &mut Vec<Vec<u8>>) -> io::Result<String> {
    match attempt {
        Attempt::Read(path) => {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(MAX_READ_BYTES)
                .read_to_end(&mut bytes)?;
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
        Attempt::Identity => {
            // SAFETY: both calls take no arguments and cannot fail.
            let (uid, gid) = unsafe { (libc::geteuid(), libc::getegid()) };
            return Ok(format!("{uid}:{gid}"));
        }
        Attempt::Environment => {
            let names = env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
            return Ok(names.collect::<Vec<_>>().join("\n"));
        }
        Attempt::Write(path) => {
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(path)?
                .write_all(MARK)?;
        }
        Attempt::ConnectTcp(to) => drop(TcpStream::connect_timeout(&to, CONNECT_TIMEOUT)?),
        Attempt::ConnectUnix(path) => drop(UnixStream::connect(path)?),
        Attempt::SendUdp(to) => send_udp(to)?,
        Attempt::Exec(program) => drop(Command::new(program).arg("--version").output()?),
        Attempt::AllocateMib(mib) => allocations.push(touched(mib.saturating_mul(1 << 20))?),
        Attempt::SleepS(seconds) => thread::sleep(Duration::from_secs(seconds)),
    }
    Ok(String::new())
}

fn send_udp(to: SocketAddr) -> io::Result<()> {
    let any: IpAddr = if to.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    UdpSocket::bind((any, 0))?.send_to(MARK, to).map(drop)
}

fn touched(bytes: usize) -> io::Result<Vec<u8>> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(bytes)?;
    memory.resize(bytes, 1);
    Ok(hint::black_box(memory))
}
