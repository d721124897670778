//! Marks a command's error with its exit code. `cli::report` chooses the code of an unmarked error.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Refused = 1,
    BadInput = 2,
    HostFault = 3,
}

#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct Marked {
    pub exit: Exit,
    pub error: anyhow::Error,
}

fn mark(exit: Exit, error: impl Into<anyhow::Error>) -> anyhow::Error {
    Marked {
        exit,
        error: error.into(),
    }
    .into()
}

pub fn refused(error: impl Into<anyhow::Error>) -> anyhow::Error {
    mark(Exit::Refused, error)
}

pub fn bad_input(error: impl Into<anyhow::Error>) -> anyhow::Error {
    mark(Exit::BadInput, error)
}

pub fn host_fault(error: impl Into<anyhow::Error>) -> anyhow::Error {
    mark(Exit::HostFault, error)
}
