//! Why `serve` could not start, or has stopped.

use std::io;
use std::path::PathBuf;

use reax_protocol::answer::QuestionFailure;

use crate::error::RunError;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot read the token file {}: {cause}", path.display())]
    TokenFile { path: PathBuf, cause: io::Error },
    #[error("the token file {} must hold 1 to {max_bytes} bytes", path.display())]
    TokenSize { path: PathBuf, max_bytes: u16 },
    #[error("cannot listen on {}: {cause}", path.display())]
    Listen { path: PathBuf, cause: io::Error },
    /// The system refused the runtime, a signal handler or the HTTP thread.
    #[error(transparent)]
    Start(#[from] io::Error),
    #[error(transparent)]
    Run(#[from] RunError),
    /// The tokenizer cannot encode the prompt of the warm-up.
    #[error(transparent)]
    WarmUpPrompt(#[from] QuestionFailure),
    #[error("the HTTP server has stopped")]
    Stopped,
}
