//! Where models run, and the one place that says whose fault a failure is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reax_common::text::error_chain;
use reax_protocol::answer::Abort;
use reax_protocol::inspect::Inspection;
use reax_rules::model::admission::Listing;
use reax_rules::{Fault, ModelRef};

use super::digest::digest;
use super::error::RunError;
use super::{runner, samples};
use crate::model_files::folder::Watched;
use crate::model_files::{FetchError, Models, Pinned, Role};
use crate::sandbox::{Ending, Sandbox, SandboxError};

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

pub struct ModelHost {
    pub models: Models,
    pub sandbox: Sandbox,
    /// Where the sample model is put for a control run.
    pub control_dir: PathBuf,
}

/// A model whose files are the admitted ones.
#[derive(Clone)]
pub struct CheckedModel {
    pub dir: Watched,
    pub file_sha256: BTreeMap<String, String>,
    pub runner_version: String,
}

impl ModelHost {
    pub async fn inspect(
        &self,
        model: &ModelRef,
        pinned: &Pinned<'_>,
    ) -> Result<(Watched, Inspection), ModelError> {
        let dir = self
            .models
            .fetch(model, Role::Other, pinned)
            .await?
            .watch()?;
        let inspection = runner::inspect(&self.sandbox, &dir.path).await?;
        Ok((dir, inspection))
    }

    /// Also gives all that only admission looks at.
    pub async fn inspect_entry(
        &self,
        model: &ModelRef,
        pinned: &Pinned<'_>,
    ) -> Result<(Watched, Listing, Inspection), ModelError> {
        let fetched = self.models.fetch(model, Role::Entry, pinned).await?;
        let dir = fetched.watch()?;
        let inspection = runner::inspect_entry(&self.sandbox, &dir.path).await?;
        if !dir.is_unchanged() {
            return Err(ModelError::Changed);
        }
        Ok((dir, fetched.listing, inspection))
    }

    pub async fn check(
        &self,
        model: &ModelRef,
        admitted_digest: &str,
        pinned: &Pinned<'_>,
    ) -> Result<CheckedModel, ModelError> {
        let (dir, inspection) = self.inspect(model, pinned).await?;
        let facts = inspection
            .model
            .ok()
            .filter(|facts| digest(facts) == admitted_digest);
        Ok(CheckedModel {
            dir,
            file_sha256: facts.ok_or(ModelError::Changed)?.file_sha256,
            runner_version: inspection.runner_version,
        })
    }

    /// Writes the sample model, and gives its folder.
    pub fn sample_dir(&self) -> Result<&Path, RunError> {
        samples::write(samples::EXPERT, &self.control_dir).map_err(SandboxError::from)?;
        Ok(&self.control_dir)
    }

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

    /// Runs our own sample model on a public question. If that fails too, the host is at fault.
    async fn run_control(&self) -> Result<(), HostFailed> {
        let dir = self.sample_dir().map_err(HostFailed::Sandbox)?;
        runner::control(&self.sandbox, dir)
            .await
            .map_err(HostFailed::Control)
    }
}
