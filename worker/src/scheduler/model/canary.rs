//! A card's check: a pinned model answers a fixed set again, and must answer as it first did.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reax_common::text::error_chain;
use reax_jobs::model::{CardIndex, ModelError, largest_difference, samples};
use reax_jobs::model_files::Role;
use reax_protocol::device::Card;
use reax_store::Private;
use reax_store::notes::{CanaryPass, CanaryReference};

use super::blame::{canary_name, leave_out, sample_dir};
use super::files::inspect;
use crate::config::Config;
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Kind, Lease, Rank, Wish};
use crate::scheduler::context::Context;
use crate::scheduler::pinned::Purpose;

/// The names of all cards' notes on their last passes.
pub fn canary_names(config: &Config) -> Vec<&str> {
    let others = config.sandbox.gpus.iter().skip(1).map(String::as_str);
    [""].into_iter().chain(others).collect()
}

/// A card gets models' jobs from when it passes this, until it fails it or fails a control.
pub async fn check_card(context: &Context, card: CardIndex) -> Result<(), Cause> {
    let checked = async {
        context.machine.tidy().await?;
        let dir = canary_dir(context).await?;
        let lease = context.machine.lease(&Wish::Card(card), Rank::Check).await;
        let lease = lease.ok_or(Cause::NoCard)?;
        let kind = check_canary(context, &lease, &dir).await?;
        context.machine.set_working(card, Some(kind));
        Ok(())
    };
    checked
        .await
        .map_err(|cause| leave_out(context, card, cause))
}

/// Runs it if the runner, the card, its driver or cuBLAS has changed, or if its cycle has come.
/// After a failure it runs in every cycle, until it passes.
async fn check_canary(context: &Context, lease: &Lease<'_>, dir: &Path) -> Result<Kind, Cause> {
    let settings = &context.config().canary;
    let name = canary_name(context, lease.card);
    let card = context.machine.describe(lease).await?;
    let setup = format!("{:?}", (context.runner_identity(), &card, &settings.model));
    let last = context.store().note::<CanaryPass>(name)?;
    let cycles_ago = last
        .filter(|last| last.setup == setup)
        .map(|last| last.cycles_ago + 1)
        .filter(|&ago| ago < settings.every_cycles.get());
    if cycles_ago.is_none() {
        context.commit(Private::remove_note::<CanaryPass>(name))?;
        let passed = run_canary(context, lease, dir, card.as_ref()).await;
        (context
            .machine
            .executor
            .note_check(lease.card, passed.is_ok()))
        .await;
        passed?;
    }
    let pass = CanaryPass {
        setup,
        cycles_ago: cycles_ago.unwrap_or(0),
    };
    context.commit(Private::set_note(name, &pass))?;
    Ok(Kind::of(card.as_ref()))
}

/// The config's model is always pinned.
async fn canary_dir(context: &Context) -> Result<PathBuf, Cause> {
    let Some(model) = &context.config().canary.model else {
        return Ok(sample_dir(context)?);
    };
    match inspect(context, model, Role::Other, Purpose::Other).await? {
        Ok(files) => Ok(files.dir.path),
        Err(ModelError::Run(error)) => Err(error.into()),
        Err(error) => Err(Cause::Canary(error_chain(&error))),
    }
}

#[tracing::instrument(name = "canary", skip_all)]
async fn run_canary(
    context: &Context,
    lease: &Lease<'_>,
    dir: &Path,
    card: Option<&Card>,
) -> Result<(), Cause> {
    let questions = samples::questions();
    let answers = context
        .machine
        .answer(lease, dir, &questions)
        .await?
        .into_answers();
    let settings = &context.config().canary;
    let model = settings
        .model
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let subject = format!("{model} {}", questions.sha256());
    let noted = context.store().note::<CanaryReference>("")?;
    let mut reference = noted
        .filter(|reference| reference.subject == subject)
        .unwrap_or(CanaryReference {
            subject,
            answers: None,
            by_kind: BTreeMap::new(),
        });
    // The first card keeps its reference when it is replaced by another kind, so that the owner sees that drift.
    let is_first = lease.card == CardIndex(0);
    let kind = card.map(|card| card.name.clone()).unwrap_or_default();
    let own = reference.answers.iter().filter(|_| is_first);
    let drifts = own
        .chain(reference.by_kind.get(&kind))
        .map(|first| largest_difference(first, &answers));
    match drifts.reduce(f64::max) {
        None if answers.iter().all(Option::is_none) => {
            return Err(Cause::Canary("it answers no question".into()));
        }
        None => tracing::info!("the canary's answers are kept as its reference"),
        Some(drift) => {
            tracing::debug!("the canary's answers have moved by {drift:.6} at most");
            if drift > settings.tolerance {
                return Err(Cause::Drift(drift));
            }
        }
    }
    if is_first {
        reference.answers.get_or_insert_with(|| answers.clone());
    }
    reference.by_kind.entry(kind).or_insert(answers);
    Ok(context.commit(Private::set_note("", &reference))?)
}
