//! One model on one draw: checking that its files are the admitted ones, and having it answer.

use std::time::Instant;

use reax_jobs::model::{CheckedModel, ModelError, runner};
use reax_rules::model::{DrawNumber, Provenance};
use reax_rules::{Fault, ModelRef};
use reax_store::notes::DeviceFailure;
use reax_store::{Private, Try};
use sealed_pools::Answers;

use super::blame::blame;
use super::device_failure::repeat_failed_draw;
use crate::pools::PreparedDraw;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

/// A model that can answer the draw.
#[derive(Clone)]
pub struct Ready<'a> {
    pub model: &'a ModelRef,
    admitted_digest: &'a str,
    files: Files,
}

#[derive(Clone)]
enum Files {
    /// A model answers a draw once: in another role, or after a restart, its answers are reused.
    NotNeeded(Answers),
    Checked(CheckedModel),
}

/// Finds every failure that can be found without showing the model an item of the draw.
#[tracing::instrument(skip_all, fields(%model))]
pub async fn prepare<'a>(
    context: &mut Context,
    draw: &PreparedDraw,
    model: &'a ModelRef,
    admitted_digest: &'a str,
) -> Result<Result<Ready<'a>, Fault>, Cause> {
    let ready = |files| Ready {
        model,
        admitted_digest,
        files,
    };
    if let Some(answers) = context.store().answers(draw.number, model)? {
        return Ok(Ok(ready(Files::NotNeeded(answers))));
    }
    let checked = context
        .host
        .check(model, admitted_digest, &context.pinned())
        .await;
    let checked = match checked {
        Ok(checked) => repeat_failed_draw(context, draw.number, model, &checked.dir.path)
            .await?
            .map(|()| checked),
        Err(error) => Err(error),
    };
    Ok(match checked {
        Ok(checked) => Ok(ready(Files::Checked(checked))),
        Err(error) => Err(blame(context, model, error).await?),
    })
}

/// Tries that failed before a restart count towards `tries`.
#[tracing::instrument(name = "run", skip_all, fields(model = %ready.model))]
pub async fn answer(
    context: &mut Context,
    draw: &PreparedDraw,
    ready: &Ready<'_>,
    tries: usize,
) -> Result<Result<Answers, Fault>, Cause> {
    let checked = match &ready.files {
        Files::NotNeeded(answers) => return Ok(Ok(answers.clone())),
        Files::Checked(checked) => checked,
    };
    loop {
        if let Some(answers) = context.store().answers(draw.number, ready.model)? {
            return Ok(Ok(answers));
        }
        let faults = context.store().faults(draw.number, ready.model)?;
        if faults.len() >= tries {
            return Ok(Err(Fault::of_tries(&faults)));
        }
        try_once(context, draw, ready, checked).await?;
    }
}

/// Stores either the answers or a fault.
async fn try_once(
    context: &mut Context,
    draw: &PreparedDraw,
    ready: &Ready<'_>,
    checked: &CheckedModel,
) -> Result<(), Cause> {
    let model = ready.model;
    let card = runner::card(&context.host.sandbox).await?;
    let started = Instant::now();
    context
        .journal
        .commit(Private::Try(draw.number, model, Try::Begun))?;
    let host = &context.host;
    let answered =
        match runner::answer(&host.sandbox, &checked.dir.path, &draw.questions, |_| {}).await {
            _ if !checked.dir.is_unchanged() => Err(ModelError::Changed),
            Ok(answered) => Ok(answered),
            // A failing disk changes a file without a trace.
            Err(error) => {
                let checked_again = host
                    .check(model, ready.admitted_digest, &context.pinned())
                    .await;
                Err(checked_again.err().unwrap_or(error.into()))
            }
        };
    let answered = match answered {
        Ok(answered) => answered,
        Err(error) => return fail_try(context, draw.number, model, error).await,
    };
    let provenance = Provenance {
        file_sha256: checked.file_sha256.clone(),
        runner_version: checked.runner_version.clone(),
        sandbox: host.sandbox.settings().kind,
        image: host.sandbox.image().map(Into::into),
        device: answered.summary.device,
        card,
        dtype: answered.summary.dtype,
        pool_version: draw.pool_version.clone(),
    };
    let answers = answered.into_answers();
    context.journal.commit(Private::Try(
        draw.number,
        model,
        Try::Answered(&provenance, &answers),
    ))?;
    context
        .journal
        .commit(Private::remove_note::<DeviceFailure>(&model.to_string()))?;
    tracing::info!(
        "draw {}: {model} answered in {:.1?} on {}",
        draw.number.0,
        started.elapsed(),
        runner::describe_device(provenance.card.as_ref())
    );
    Ok(())
}

async fn fail_try(
    context: &mut Context,
    draw: DrawNumber,
    model: &ModelRef,
    error: ModelError,
) -> Result<(), Cause> {
    if matches!(&error, ModelError::Run(error) if error.is_device_failure()) {
        context
            .journal
            .commit(Private::set_note(&model.to_string(), &DeviceFailure(draw)))?;
    }
    let fault = blame(context, model, error).await?;
    Ok(context
        .journal
        .commit(Private::Try(draw, model, Try::Failed(fault)))?)
}
