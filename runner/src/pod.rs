//! `reax-runner pod`: what a pod of the Kubernetes sandbox needs besides the runner's own commands.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use reax_protocol::folder;

use crate::confine::forbid_core_dumps;

/// Under cgroups v2 and v1.
const MEMORY_EVENTS: [&str; 2] = [
    "/sys/fs/cgroup/memory.events",
    "/sys/fs/cgroup/memory/memory.oom_control",
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// Be the main process, and do nothing until SIGTERM.
    Wait,
    /// Read all of stdin, and then become this program.
    Run {
        /// The most files that the program may have open.
        #[arg(long, value_name = "N")]
        open_files: libc::rlim_t,
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Print the number and the size of the files in a folder.
    Files { dir: PathBuf },
    /// Print how many processes the kernel has killed for the container's memory.
    OomKills,
}

pub fn run(action: Action) -> anyhow::Result<()> {
    // That also keeps other processes from this one's stdout, which the node logs.
    forbid_core_dumps()?;
    match action {
        Action::Wait => wait_for_sigterm(),
        // An `exec` that ends with input unread can lose its exit code, and one that blocks on input can
        // stop reading the output.
        Action::Run {
            open_files,
            program,
            args,
        } => {
            limit_open_files(open_files)?;
            return Err(Command::new(program)
                .args(args)
                .stdin(whole_stdin()?)
                .exec()
                .into());
        }
        Action::Files { dir } => writeln!(io::stdout(), "{}", folder::summary(&dir)?)?,
        Action::OomKills => writeln!(io::stdout(), "{}", oom_kills())?,
    }
    Ok(())
}

/// A container's first process gets only the signals that it asks for.
fn wait_for_sigterm() {
    // SAFETY: each pointer is to a live value, and `sigemptyset` sets up the set before it is read.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        libc::sigwait(&signals, &mut 0);
    }
}

/// A pod's spec has no setting for this.
fn limit_open_files(most: libc::rlim_t) -> io::Result<()> {
    let limit = libc::rlimit {
        rlim_cur: most,
        rlim_max: most,
    };
    // SAFETY: the pointer is to a live `rlimit`, which the call only reads.
    match unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// In memory, which counts towards the container's limit.
fn whole_stdin() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"input".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    io::copy(&mut io::stdin().lock(), &mut file)?;
    file.rewind()?;
    Ok(file)
}

/// 0 where the container cannot see its cgroup.
fn oom_kills() -> u64 {
    let count = |path| {
        let text = fs::read_to_string(path).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    };
    MEMORY_EVENTS.into_iter().find_map(count).unwrap_or(0)
}
