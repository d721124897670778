//! Why a restriction of the process sandbox could not be applied.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum ConfineError {
    #[error("cannot {step}: {cause}")]
    Process {
        step: &'static str,
        cause: io::Error,
    },
    #[error("the kernel has no Landlock (Linux 5.13 or later), so files cannot be hidden")]
    NoLandlock,
    #[error("cannot restrict file access: {0}")]
    Landlock(#[from] landlock::RulesetError),
    #[error("cannot restrict system calls: {0}")]
    Seccomp(#[from] seccompiler::Error),
}
