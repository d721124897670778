//! Checks a disclosure, and has its models answer the opened items on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use reax_common::files;
use reax_common::text::error_chain;
use reax_jobs::model::{Questions, digest, largest_difference, runner};
use reax_jobs::model_files::path_in;
use reax_jobs::sandbox::Sandbox;
use reax_rules::ModelRef;
use reax_rules::audit::Auditor;
use reax_rules::disclosure::{Disclosure, Findings, MAX_FILE_BYTES, OpenedRun};
use serde::Serialize;

use crate::exit;
use crate::miner::{LocalRun, locate};

pub struct Rerun {
    pub run: LocalRun,
    /// A folder like a worker's `models.folder`, which is tried before the Hub.
    pub models: Option<PathBuf>,
    /// How far a probability may be from the worker's.
    pub tolerance: f64,
}

#[derive(Serialize)]
pub struct Reran {
    pub model: ModelRef,
    pub questions: usize,
    pub largest_difference: f64,
}

pub fn read_disclosure(path: &Path) -> anyhow::Result<Disclosure> {
    let read = || {
        anyhow::Ok(serde_json::from_str(&files::read_text(
            path,
            MAX_FILE_BYTES,
        )?)?)
    };
    read().with_context(|| format!("cannot read the disclosure {}", path.display()))
}

pub fn check_disclosure(disclosure: &Disclosure, auditor: &Auditor) -> anyhow::Result<Findings> {
    let fails = |why| exit::refused(anyhow!("the disclosure fails: {}", error_chain(&why)));
    disclosure.check(auditor).map_err(fails)
}

impl Rerun {
    pub async fn of(&self, findings: &Findings) -> anyhow::Result<Vec<Reran>> {
        if let Some(folder) = self.models.as_ref().filter(|folder| !folder.is_dir()) {
            let missing = anyhow!("--models: {} is not a folder", folder.display());
            return Err(exit::bad_input(missing));
        }
        let sandbox = self.run.open().await?;
        let mut all = Vec::new();
        for run in findings.runs.iter().filter(|run| !run.items.is_empty()) {
            let reran = self.one(&sandbox, run).await;
            all.push(reran.with_context(|| run.model.to_string())?);
        }
        Ok(all)
    }

    async fn one(&self, sandbox: &Sandbox, run: &OpenedRun) -> anyhow::Result<Reran> {
        let own = self
            .models
            .as_ref()
            .map(|folder| path_in(folder, &run.model));
        let place = own.filter(|dir| dir.is_dir());
        let located = locate(&place.unwrap_or(run.model.to_string().into())).await?;
        let dir = &located.dir;
        let inspection = runner::inspect(sandbox, dir).await;
        let facts = inspection.map_err(exit::host_fault)?.model;
        if !facts.is_ok_and(|facts| digest(&facts) == run.digest) {
            return Err(exit::refused(anyhow!(
                "its files are not those that the log has admitted"
            )));
        }
        tracing::info!("{} answers {} items", run.model, run.items.len());
        let answered = runner::answer(sandbox, dir, &Questions::of(&run.items), |_| {}).await;
        let answers = answered.map_err(exit::host_fault)?.into_answers();
        let moved = largest_difference(&answers, &run.answers);
        if moved > self.tolerance {
            return Err(exit::refused(anyhow!(
                "one of its probabilities is {moved:.4} from the worker's, and --tolerance is {}",
                self.tolerance
            )));
        }
        Ok(Reran {
            model: run.model.clone(),
            questions: answers.len(),
            largest_difference: moved,
        })
    }
}
