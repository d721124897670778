//! Reports a command's error, and chooses its exit code.

use std::process::ExitCode;

use reax_store::{StoreError, StoreFailure};

use super::logs;
use crate::config::paths::PathsError;
use crate::exit::{Exit, Marked};
use crate::pools::LoadError;
use crate::scheduler::{StartError, VolumeError};

pub const EXIT_CODES: &str = "Exit codes: 0 done, 1 a refusal or failed check, 2 bad usage or unreadable input, 3 a host fault.";

pub fn report(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    let message =
        format!("{error:#}").replace(|letter: char| letter.is_control() && letter != '\n', " ");
    logs::fatal(&message);
    (exit_of(&error) as u8).into()
}

/// A failure of the store is the host's, whichever step of a command meets it.
fn exit_of(error: &anyhow::Error) -> Exit {
    if has_store_failure(error) {
        Exit::HostFault
    } else if let Some(marked) = error.downcast_ref::<Marked>() {
        marked.exit
    } else if let Some(error) = error.downcast_ref::<StartError>() {
        exit_at_start(error)
    } else {
        error.downcast_ref().map_or(Exit::BadInput, exit_of_paths)
    }
}

fn has_store_failure(error: &anyhow::Error) -> bool {
    error
        .chain()
        .any(|cause| match cause.downcast_ref::<Marked>() {
            Some(marked) => has_store_failure(&marked.error),
            None => cause.is::<StoreFailure>(),
        })
}

fn exit_at_start(error: &StartError) -> Exit {
    match error {
        StartError::Paths(error) => exit_of_paths(error),
        StartError::Exposed
        | StartError::Breach(_)
        | StartError::Volume(VolumeError::ModelsOutside(_) | VolumeError::PrivateInside(_))
        | StartError::InStateDir(_)
        | StartError::Pool(LoadError::Generated(_))
        | StartError::Store(
            StoreError::Restored
            | StoreError::KeptLogLost(_)
            | StoreError::BeforeKeyChange(_)
            | StoreError::RolledBack { .. }
            | StoreError::Forked { .. },
        ) => Exit::Refused,
        StartError::Store(_) | StartError::Pool(_) => Exit::BadInput,
        StartError::Sandbox(_)
        | StartError::Hub(_)
        | StartError::Probe(_)
        | StartError::PathsDiffer(_)
        | StartError::Volume(_)
        | StartError::Webhook(_)
        | StartError::Publish(_) => Exit::HostFault,
    }
}

fn exit_of_paths(error: &PathsError) -> Exit {
    match error {
        PathsError::Exists(_) | PathsError::Locked(_) | PathsError::SecretExposed(_) => {
            Exit::Refused
        }
        _ => Exit::BadInput,
    }
}
