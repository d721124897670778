//! The one place that says whose fault a failure is.

use std::path::PathBuf;

use reax_protocol::answer::Abort;
use reax_rules::{Fault, ModelRef};

use super::runner::{self, RunError};
use super::samples;
use crate::common::text::error_chain;
use crate::jobs::model_files::FetchError;
use crate::jobs::sandbox::{Ending, SandboxError};
use crate::scheduler::{CanaryPass, Cause, Worker};

/// Why one model has no answers.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("its files are not the ones that were admitted; if they are not cached, restore them")]
    Changed,
}

/// `inspect`'s exit code when the host does not let it read the folder.
const UNREADABLE_FOLDER: Ending = Ending::Exited(3);

impl Worker {
    /// The fault of this model's failure; an abstention if no model could run here now.
    pub async fn blame(&self, model: &ModelRef, failure: ModelError) -> Result<Fault, Cause> {
        let description = error_chain(&failure);
        let fault = match failure {
            ModelError::Run(error) if error.stops_every_run() => return Err(error.into()),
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
            // Admission judges these itself, so here we have lost our copy of an admitted model.
            ModelError::Fetch(FetchError::Unreachable) if self.models.lacks_a_source() => {
                Fault::Host
            }
            // A proxy's refusal looks the same as a deleted repo.
            ModelError::Fetch(
                FetchError::Refused(_) | FetchError::Unreachable | FetchError::RevisionMissing,
            ) => Fault::Unknown,
            // A repo can be built to disagree with its listing, and each try is a whole download.
            ModelError::Fetch(FetchError::Long { .. } | FetchError::Hash(_)) => Fault::Unknown,
            ModelError::Fetch(
                FetchError::Hub(_)
                | FetchError::TimedOut
                | FetchError::Short { .. }
                | FetchError::OverBudget(_)
                | FetchError::DiskFull(_)
                | FetchError::Busy
                | FetchError::Stray(_)
                | FetchError::Io(_),
            ) => Fault::Host,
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

    pub fn sample_dir(&self) -> Result<PathBuf, RunError> {
        let dir = self.config.dir.join("control");
        samples::write(samples::EXPERT, &dir).map_err(SandboxError::from)?;
        Ok(dir)
    }

    /// Runs our own sample model on a public question. If that fails too, the host is at fault, and
    /// no model is sent an item again until the canary has passed.
    async fn run_control(&self) -> Result<(), Cause> {
        let Err(error) = runner::control(&self.sandbox, &self.sample_dir()?).await else {
            return Ok(());
        };
        self.store.remove_note::<CanaryPass>("")?;
        Err(error.into())
    }
}
