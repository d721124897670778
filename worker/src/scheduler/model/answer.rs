//! One model on one draw.

use std::time::Instant;

use reax_jobs::model::{ModelError, Questions, RunError, runner};
use reax_jobs::model_files::Role;
use reax_rules::model::{DrawNumber, Provenance};
use reax_rules::{Fault, ModelRef};
use reax_store::notes::DeviceFailure;
use reax_store::{Private, StoreError, Try};
use sealed_pools::Answers;

use super::blame::{blame, on_card};
use super::cast::Ready;
use super::files::{CheckedModel, inspect, read_files};
use crate::pools::PreparedDraw;
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Kind, Lease, Rank, Wish};
use crate::scheduler::context::Context;
use crate::scheduler::locks::Work;
use crate::scheduler::pinned::Purpose;

/// A draw, and the cards that it runs on.
pub struct Sitting<'a> {
    pub context: &'a Context,
    pub draw: &'a PreparedDraw,
    pub cards: Wish,
    pub rank: Rank,
}

/// The kind of card on which models have answered the draw so far.
pub fn kind_so_far(context: &Context, draw: DrawNumber) -> Result<Option<Kind>, StoreError> {
    let Some(model) = context.store().answered(draw)?.pop() else {
        return Ok(None);
    };
    let provenance = context.store().provenance(draw, &model)?;
    Ok(provenance.map(|provenance| Kind::of(provenance.card.as_ref())))
}

impl Sitting<'_> {
    /// A model answers a draw once: in another role, or after a restart, its answers are reused. Tries
    /// that failed before count towards `tries`.
    #[tracing::instrument(name = "run", skip_all, fields(model = %ready.model))]
    pub async fn answer(
        &self,
        ready: &Ready,
        tries: usize,
    ) -> Result<Result<Answers, Fault>, Cause> {
        let Self { context, draw, .. } = self;
        let _lock = context.locks.take(Work::Answer(ready.model.clone())).await;
        loop {
            if let Some(answers) = context.store().answers(draw.number, &ready.model)? {
                return Ok(Ok(answers));
            }
            let faults = context.store().faults(draw.number, &ready.model)?;
            let Some(checked) = ready.files.as_ref().filter(|_| faults.len() < tries) else {
                return Ok(Err(Fault::of_tries(&faults)));
            };
            let try_once = async |lease: &Lease<'_>| self.try_once(lease, ready, checked).await;
            on_card(context, &self.cards, self.rank, try_once).await?;
        }
    }

    /// Stores either the answers or a fault.
    async fn try_once(
        &self,
        lease: &Lease<'_>,
        ready: &Ready,
        checked: &CheckedModel,
    ) -> Result<(), Cause> {
        let Self { context, draw, .. } = self;
        let model = &ready.model;
        let card = context.machine.describe(lease).await?;
        let started = Instant::now();
        context.commit(Private::Try(draw.number, model, Try::Begun))?;
        let answered = match context
            .machine
            .answer(lease, &checked.dir.path, &draw.questions)
            .await
        {
            _ if !checked.dir.is_unchanged() => {
                return self.fail(lease, model, ModelError::Changed).await;
            }
            Ok(answered) => answered,
            Err(error) => {
                let error = cause_of(context, ready, checked, error).await?;
                return self.fail(lease, model, error).await;
            }
        };
        let setup = context.machine.executor.setup();
        let provenance = Provenance {
            file_sha256: checked.file_sha256.clone(),
            runner_version: checked.runner_version.clone(),
            sandbox: setup.kind,
            image: setup.image,
            device: answered.summary.device,
            card: answered.card.clone().or(card),
            node: answered.node.clone(),
            dtype: answered.summary.dtype,
            pool_version: draw.pool_version.clone(),
        };
        let answers = answered.into_answers();
        context.commit(Private::Try(
            draw.number,
            model,
            Try::Answered(&provenance, &answers),
        ))?;
        context.commit(Private::remove_note::<DeviceFailure>(&model.to_string()))?;
        tracing::info!(
            "draw {}: {model} answered in {:.1?} on {}",
            draw.number.0,
            started.elapsed(),
            runner::describe_device(provenance.card.as_ref())
        );
        Ok(())
    }

    async fn fail(
        &self,
        lease: &Lease<'_>,
        model: &ModelRef,
        error: ModelError,
    ) -> Result<(), Cause> {
        let context = self.context;
        let draw = self.draw.number;
        if matches!(&error, ModelError::Run(error) if error.is_device_failure()) {
            context.commit(Private::set_note(&model.to_string(), &DeviceFailure(draw)))?;
        }
        let fault = blame(context, model, error, Some(lease)).await?;
        Ok(context.commit(Private::Try(draw, model, Try::Failed(fault)))?)
    }
}

/// A failing disk changes a file without a trace, so after a failed run the files are hashed again.
pub async fn cause_of(
    context: &Context,
    ready: &Ready,
    checked: &CheckedModel,
    error: RunError,
) -> Result<ModelError, StoreError> {
    if error.stops_every_run() {
        return Ok(error.into());
    }
    let read = read_files(context, &ready.model, &checked.dir).await?;
    let checked_again = read.and_then(|inspection| {
        CheckedModel::of(checked.dir.clone(), inspection, &ready.admitted_digest)
    });
    Ok(checked_again.err().unwrap_or(error.into()))
}

/// For a caller beside the scheduler's tasks. Nothing is stored, and nobody is blamed.
pub async fn run_on_any_card(
    context: &Context,
    model: &ModelRef,
    questions: &Questions,
) -> Result<Result<Answers, ModelError>, Cause> {
    let _in_use = context.pins.hold(model);
    let files = match inspect(context, model, Role::Other, Purpose::Other).await? {
        Ok(files) => files,
        Err(error) => return Ok(Err(error)),
    };
    let lease = context.machine.lease(&Wish::Any, Rank::Usual).await;
    let answered = context
        .machine
        .answer(&lease.ok_or(Cause::NoCard)?, &files.dir.path, questions)
        .await;
    Ok(answered
        .map(|answered| answered.into_answers())
        .map_err(Into::into))
}
