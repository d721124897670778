//! What can go wrong with one running engine, with messages that its author can act on.

use reax_common::text::error_chain;
use reax_protocol::engine::{BadAnswer, MAX_REPLY_BYTES};

pub const MAX_FOLDER_MIB: u64 = 16;
pub const MAX_FOLDER_ENTRIES: usize = 256;

/// Whose fault it is depends on whose engine it is, except for [`Self::Host`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EngineError {
    #[error("{0}")]
    Host(String),
    /// With Docker's words, which may name the owner's files.
    #[error(
        "it could not be started; check its entrypoint, and that it has no file at /model, /run/reax, /opt/reax or /tmp"
    )]
    NotStarted(String),
    /// Docker is there, but it fails at this one container. With its words, if it has answered.
    #[error("Docker cannot {0} its container")]
    Stuck(&'static str, Option<String>),
    #[error("it exited with code {0}; its log may say why")]
    Exited(i64),
    #[error("it was killed for exceeding the container's memory")]
    OutOfMemory,
    #[error("it was not ready within {seconds} s: {last}")]
    NotReady {
        seconds: f64,
        last: Box<EngineError>,
    },
    #[error("there is no socket at the path in RUNTIME_UDS")]
    NoSocket,
    #[error(
        "its socket was replaced: the path in RUNTIME_UDS must be a socket, not a link or a file"
    )]
    NotASocket,
    #[error("its socket takes no connection ({0}); it must listen there, with mode 0666")]
    Refused(std::io::ErrorKind),
    #[error(
        "its socket folder has over {MAX_FOLDER_MIB} MiB or {MAX_FOLDER_ENTRIES} entries, or one that cannot be read; write to /tmp instead"
    )]
    FolderFull,
    #[error("it answered with status {status}{}", quoted(.body))]
    Status { status: u16, body: String },
    #[error("a request had no whole reply within {0} s")]
    TimedOut(f64),
    #[error("a reply is over {} MiB", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("a connection broke, or a reply is not HTTP/1.1")]
    Broken,
    #[error("an answer is malformed: {0}")]
    Malformed(BadAnswer),
    #[error("it keeps the GPU busy while it is paused; finish all GPU work before replying")]
    BusyWhilePaused,
}

fn quoted(body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!(": {body:?}")
    }
}

impl EngineError {
    /// What must not be published of it.
    pub fn detail(&self) -> Option<String> {
        match self {
            Self::NotStarted(words) | Self::Stuck(_, Some(words)) => Some(format!("{words:?}")),
            _ => None,
        }
    }

    /// Whether it exited as a process does that is sent SIGKILL or SIGTERM. It may have done so itself.
    pub fn is_by_signal(&self) -> bool {
        matches!(self, Self::Exited(137 | 143))
    }

    /// Whether it is no use to ask again an engine that fails so while it starts.
    pub fn outlasts_a_start(&self) -> bool {
        matches!(
            self,
            Self::Host(_) | Self::NotASocket | Self::Malformed(_) | Self::TooLarge
        )
    }

    /// With none of the engine's own text.
    pub fn scrubbed(&self) -> Self {
        match self {
            Self::Status { status, .. } => Self::Status {
                status: *status,
                body: String::new(),
            },
            Self::NotReady { seconds, last } => Self::NotReady {
                seconds: *seconds,
                last: last.scrubbed().into(),
            },
            other => other.clone(),
        }
    }

    pub fn host(what: &str, error: impl std::error::Error + 'static) -> Self {
        Self::Host(format!("{what}: {}", error_chain(&error)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scrubbed_failure_keeps_the_status_and_loses_the_body() {
        let last = EngineError::Status {
            status: 503,
            body: "private".into(),
        }
        .into();
        let failure = EngineError::NotReady { seconds: 9.0, last };
        assert!(failure.to_string().ends_with("503: \"private\""));
        assert!(
            failure
                .scrubbed()
                .to_string()
                .ends_with("9 s: it answered with status 503")
        );
    }
}
