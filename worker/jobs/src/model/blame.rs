//! The one place that decides whose fault a model's failure is.

use reax_common::text::error_chain;
use reax_protocol::answer::Abort;
use reax_rules::{Fault, ModelRef};

use super::error::RunError;
use super::host::{ModelError, ModelHost};
use super::runner;
use crate::sandbox::Ending;

/// No model could run here now.
#[derive(Debug, thiserror::Error)]
pub enum HostFailed {
    /// It arose without any model.
    #[error(transparent)]
    Sandbox(RunError),
    /// Our own sample model fails too.
    #[error(transparent)]
    Control(RunError),
}

/// `inspect`'s exit code when the host does not let it read the folder.
const UNREADABLE_FOLDER: Ending = Ending::Exited(3);

impl ModelHost {
    /// The fault of this model's failure.
    pub async fn blame(&self, model: &ModelRef, failure: ModelError) -> Result<Fault, HostFailed> {
        let description = error_chain(&failure);
        let fault = match failure {
            ModelError::Run(error) if error.stops_every_run() => {
                return Err(HostFailed::Sandbox(error));
            }
            ModelError::Run(error) => {
                self.run_control().await?;
                match (error.abort(), error) {
                    (Some(Abort::BadModel), _) => Fault::Miner,
                    // The control is small, so it also fits a card that another program has partly
                    // filled. A model that is too large by itself aborts with `TooLarge`.
                    (Some(Abort::Device), _) => Fault::Host,
                    (_, RunError::EndedSaying(end)) if end.ending == UNREADABLE_FOLDER => {
                        Fault::Host
                    }
                    // A crash, a timeout or a full memory may be our runner's doing or our limits'.
                    _ => Fault::Unknown,
                }
            }
            ModelError::Fetch(error) => self.models.fault_of(&error),
            // A pinned revision cannot change, so our copy of it did.
            ModelError::Changed => {
                if let Err(error) = self.models.distrust(model) {
                    tracing::warn!("cannot set aside the cached copy of {model}: {error}");
                }
                Fault::Host
            }
        };
        tracing::warn!(?fault, "{model} failed: {description}");
        Ok(fault)
    }

    /// Runs our own sample model on a public question. If that fails too, the host is at fault.
    async fn run_control(&self) -> Result<(), HostFailed> {
        let dir = self.sample_dir().map_err(HostFailed::Sandbox)?;
        runner::control(&self.sandbox, dir)
            .await
            .map_err(HostFailed::Control)
    }
}
