//! Running a model for a command of the owner's, beside a worker that may be running.

use anyhow::{anyhow, ensure};
use reax_rules::{ModelRef, State};
use sealed_pools::Answers;

use crate::config::Config;
use crate::config::paths::{self, Lock};
use crate::jobs::model::runner::{self, Questions};
use crate::jobs::model_files::{Models, Role};
use crate::scheduler::{Worker, keep, open_sandbox};

/// It waits for the worker's current task, and the worker then waits for it. `admitted` is the digest
/// that the model's files must have.
pub async fn answer(
    config: &Config,
    state: &State,
    (model, admitted): (&ModelRef, Option<&str>),
    questions: &[&Questions],
) -> anyhow::Result<Vec<Answers>> {
    let _lock = paths::turn(config, Lock::Gpu).await?;
    let dir = Models::new(&config.models)?
        .fetch(model, Role::Other, &keep(state, config))
        .await?
        .dir;
    let owner = format!("{}-aside", Worker::owner_label(config));
    let sandbox = open_sandbox(config, &owner).await?;
    let facts = runner::inspect(&sandbox, &dir)
        .await?
        .model
        .map_err(|it| anyhow!(it.join("; ")))?;
    let is_same = admitted.is_none_or(|digest| digest == runner::digest(&facts));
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
