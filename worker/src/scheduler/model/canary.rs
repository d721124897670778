//! The canary: a pinned model answers a fixed set again, and must answer as it first did.

use reax_common::text::error_chain;
use reax_jobs::model::{ModelError, Questions, RunError, largest_difference, runner, samples};
use reax_protocol::answer::DeviceKind;
use reax_protocol::device::Card;
use reax_store::Private;
use reax_store::notes::{CanaryPass, CanaryReference};
use sealed_pools::Answers;

use crate::config::paths::{self, Lock};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

/// Before a cycle's first model: removes what a failure has left, and checks the canary.
pub async fn check_host(context: &mut Context) -> Result<(), Cause> {
    context.host.sandbox.tidy().await.map_err(RunError::from)?;
    check_canary(context).await
}

/// Runs it if the runner, the card, its driver or cuBLAS has changed, or if its cycle has come.
/// After a failure it runs in every cycle, until it passes.
pub async fn check_canary(context: &mut Context) -> Result<(), Cause> {
    let settings = &context.config.canary;
    let setup = format!(
        "{:?}",
        (
            context.host.sandbox.identity(),
            card(context).await?,
            &settings.model
        )
    );
    let last = context
        .store()
        .note::<CanaryPass>("")?
        .filter(|last| last.setup == setup);
    let cycles_ago = last
        .map(|last| last.cycles_ago + 1)
        .filter(|&ago| ago < settings.every_cycles.get());
    if cycles_ago.is_none() {
        context
            .journal
            .commit(Private::remove_note::<CanaryPass>(""))?;
        run_canary(context).await?;
    }
    let pass = CanaryPass {
        setup,
        cycles_ago: cycles_ago.unwrap_or(0),
    };
    Ok(context.journal.commit(Private::set_note("", &pass))?)
}

async fn card(context: &Context) -> Result<Option<Card>, Cause> {
    if context.config.sandbox.device == DeviceKind::Cpu {
        return Ok(None);
    }
    let _lock = paths::wait_for(&context.config, Lock::Gpu).await?;
    Ok(runner::card(&context.host.sandbox).await?)
}

#[tracing::instrument(name = "canary", skip_all)]
async fn run_canary(context: &mut Context) -> Result<(), Cause> {
    let _lock = paths::wait_for(&context.config, Lock::Gpu).await?;
    let questions = samples::questions();
    let answers = match answer(context, &questions).await {
        Ok(answers) => answers,
        Err(ModelError::Run(error)) => return Err(error.into()),
        Err(error) => return Err(Cause::Canary(error_chain(&error))),
    };
    let settings = &context.config.canary;
    let model = settings
        .model
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let subject = format!("{model} {}", questions.sha256());
    let reference = context.store().note::<CanaryReference>("")?;
    let Some(reference) = reference.filter(|reference| reference.subject == subject) else {
        if answers.iter().all(Option::is_none) {
            return Err(Cause::Canary("it answers no question".into()));
        }
        tracing::info!("the canary's answers are kept as its reference");
        let reference = CanaryReference { subject, answers };
        return Ok(context.journal.commit(Private::set_note("", &reference))?);
    };
    let drift = largest_difference(&reference.answers, &answers);
    tracing::debug!("the canary's answers have moved by {drift:.6} at most");
    if drift <= settings.tolerance {
        Ok(())
    } else {
        Err(Cause::Drift(drift))
    }
}

async fn answer(context: &Context, questions: &Questions) -> Result<Answers, ModelError> {
    let host = &context.host;
    let dir = match &context.config.canary.model {
        Some(model) => host.inspect(model, &context.pinned()).await?.0.path,
        None => host.sample_dir()?.into(),
    };
    Ok(runner::answer(&host.sandbox, &dir, questions, |_| {})
        .await?
        .into_answers())
}
