//! Exit codes. An error that is not marked is bad usage or unreadable input.

use std::process::ExitCode;

use crate::cli::logs;

pub const HELP: &str = "Exit codes: 0 done, 1 a refusal or failed check, 2 bad usage or unreadable input, 3 a host fault.";
const BAD_INPUT: u8 = 2;
pub const HOST_FAULT: u8 = 3;

#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
struct Marked {
    code: u8,
    error: anyhow::Error,
}

fn mark(code: u8, error: impl Into<anyhow::Error>) -> anyhow::Error {
    Marked {
        code,
        error: error.into(),
    }
    .into()
}

pub fn refused(error: impl Into<anyhow::Error>) -> anyhow::Error {
    mark(1, error)
}

pub fn bad_input(error: impl Into<anyhow::Error>) -> anyhow::Error {
    mark(BAD_INPUT, error)
}

pub fn host_fault(error: impl Into<anyhow::Error>) -> anyhow::Error {
    mark(HOST_FAULT, error)
}

/// Reports a command's error, if any, and gives its exit code.
pub fn code(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    let message = format!("{error:#}").replace(|c: char| c.is_control() && c != '\n', " ");
    logs::fatal(&message);
    error
        .downcast_ref::<Marked>()
        .map_or(BAD_INPUT, |marked| marked.code)
        .into()
}
