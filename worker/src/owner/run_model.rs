//! Runs a model for an owner command, beside a worker that may be running.

use anyhow::{anyhow, ensure};
use reax_jobs::model::{Questions, digest, runner};
use reax_jobs::model_files::{Models, Role};
use reax_rules::{ModelRef, State};
use sealed_pools::Answers;

use crate::config::Config;
use crate::config::paths::{self, Lock};
use crate::exit;
use crate::scheduler::{StartError, open_sandbox, pinned_models};

/// Takes the GPU lock, so it starts after the worker's current task and blocks the next one. `admitted`
/// is the digest that the model's files must have.
#[tracing::instrument(skip_all, fields(%model))]
pub async fn run_model(
    config: &Config,
    state: &State,
    model: &ModelRef,
    admitted: Option<&str>,
    questions: &[&Questions],
) -> anyhow::Result<Vec<Answers>> {
    let _lock = paths::wait_for(config, Lock::Gpu).await?;
    let dir = Models::new(&config.models)?
        .fetch(model, Role::Other, &|| pinned_models(state, config))
        .await?
        .dir;
    let owner = format!("{}-aside", paths::container_label(config));
    let sandbox = open_sandbox(config, &owner)
        .await
        .map_err(|error| match error {
            // For `replay`, the exit code of a refusal means that a draw differs.
            StartError::Exposed | StartError::Breach(_) | StartError::Volume(_) => {
                exit::bad_input(error)
            }
            _ => error.into(),
        })?;
    let facts = runner::inspect(&sandbox, &dir)
        .await?
        .model
        .map_err(|reasons| anyhow!(reasons.join("; ")))?;
    let is_same = admitted.is_none_or(|admitted| admitted == digest(&facts));
    ensure!(is_same, "its files are not the ones that answered");
    let mut all = Vec::new();
    for questions in questions {
        all.push(
            runner::answer(&sandbox, &dir, questions, |_| {})
                .await?
                .into_answers(),
        );
    }
    Ok(all)
}
