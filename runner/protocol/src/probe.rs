//! `reax-runner probe`: tries things from inside a sandbox, to show what the sandbox allows.
//!
//! One [`Attempt`] per line in, one [`Outcome`] per line out.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attempt {
    /// Reads up to 4 KiB; the outcome holds the text.
    Read(PathBuf),
    /// Creates the file or appends to it.
    Write(PathBuf),
    /// Gives up after two seconds.
    ConnectTcp(SocketAddr),
    ConnectUnix(PathBuf),
    /// Sends one datagram without connecting.
    SendUdp(SocketAddr),
    /// Runs the program with `--version` and waits for it.
    Exec(PathBuf),
    /// The outcome holds `uid:gid`.
    Identity,
    /// The outcome holds the names of the environment variables, one per line.
    Environment,
    /// Allocates and touches this much, and keeps it.
    AllocateMib(usize),
    SleepS(u64),
}

/// The result of an attempt: its text, or the operating system's error.
pub type Outcome = Result<String, String>;
