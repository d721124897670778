//! Where models are fetched, inspected and run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reax_protocol::inspect::Inspection;
use reax_rules::ModelRef;
use reax_rules::model::admission::Listing;

use super::digest::digest;
use super::error::RunError;
use super::{runner, samples};
use crate::model_files::folder::Watched;
use crate::model_files::{FetchError, Models, Pins, Role};
use crate::sandbox::{Sandbox, SandboxError};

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
        pinned: Pins<'_>,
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
        pinned: Pins<'_>,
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
        pinned: Pins<'_>,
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
}
