//! The one place that decides whose fault a model's failure is. It also leaves out a card that has failed.

use std::path::PathBuf;

use reax_common::text::error_chain;
use reax_jobs::model::{CardIndex, ModelError, RunError, samples};
use reax_jobs::model_files::path_in;
use reax_jobs::sandbox::SandboxError;
use reax_rules::{Fault, ModelRef};
use reax_store::Private;
use reax_store::notes::CanaryPass;

use super::files::forget_inspection;
use crate::config::paths;
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Lease, Rank, Wish};
use crate::scheduler::context::Context;

/// `lease` is the card on which it has failed, if any. It is an error if no model could run there.
pub async fn blame(
    context: &Context,
    model: &ModelRef,
    failure: ModelError,
    lease: Option<&Lease<'_>>,
) -> Result<Fault, Cause> {
    let description = error_chain(&failure);
    let has_other_card = |lease: &Lease| context.machine.cards.count(&lease.others) > 0;
    let fault = match failure {
        ModelError::Run(error) if error.stops_every_run() => return Err(error.into()),
        // Another program may have filled part of this card, which the small control would not notice.
        ModelError::Run(error)
            if error.is_device_failure() && lease.is_some_and(has_other_card) =>
        {
            return Err(error.into());
        }
        ModelError::Run(error) => {
            run_control(context, lease).await?;
            error.fault()
        }
        ModelError::Fetch(error) => context.models.fault_of(&error),
        // A pinned revision cannot change, so our copy of it did.
        ModelError::Changed => {
            forget_inspection(context, model)?;
            if let Err(error) = context.models.distrust(model) {
                tracing::warn!("cannot set aside the cached copy of {model}: {error}");
            }
            Fault::Host
        }
    };
    tracing::warn!(?fault, "{model} failed: {description}");
    if fault == Fault::Host
        && !context.config().models.hub
        && context.models.locate(model).is_none()
    {
        let dir = path_in(&context.config().models.folder, model);
        tracing::warn!("the Hub is off, so put its files in {}", dir.display());
    }
    Ok(fault)
}

/// Has our own sample model do the same. If that fails, no model is sent an item on that card until
/// its canary has passed.
async fn run_control(context: &Context, lease: Option<&Lease<'_>>) -> Result<(), Cause> {
    let dir = sample_dir(context)?;
    context.machine.inspect(&dir).await?;
    let Some(lease) = lease else {
        return Ok(());
    };
    let answered = context
        .machine
        .answer(lease, &dir, &samples::one_question())
        .await;
    if answered.is_err() {
        context.machine.executor.note_check(lease.card, false).await;
        let name = canary_name(context, lease.card);
        context.commit(Private::remove_note::<CanaryPass>(name))?;
    }
    Ok(answered.map(drop)?)
}

/// Writes the sample model, and gives its folder.
pub fn sample_dir(context: &Context) -> Result<PathBuf, RunError> {
    let dir = paths::mountable_dir(&context.config()).join("control");
    samples::write(samples::EXPERT, &dir).map_err(SandboxError::from)?;
    Ok(dir)
}

/// The name of a card's notes on its canary. The first card's is empty, as with only one card.
pub fn canary_name(context: &Context, card: CardIndex) -> &str {
    match card {
        CardIndex(0) => "",
        _ => context.machine.name_of(card),
    }
}

/// Leases a card for `job`. If the host fails there, the card is left out and each other one is tried once.
pub async fn on_card<T>(
    context: &Context,
    wish: &Wish,
    rank: Rank,
    job: impl AsyncFn(&Lease) -> Result<T, Cause>,
) -> Result<T, Cause> {
    let mut failure = Cause::NoCard;
    let mut wish = wish.clone();
    while let Some(lease) = context.machine.lease(&wish, rank).await {
        wish = lease.others.clone();
        match Box::pin(job(&lease)).await {
            Err(cause @ Cause::Host(_)) => failure = leave_out(context, lease.card, cause),
            done => return done,
        }
        if context.machine.cards.count(&wish) > 0 {
            tracing::warn!("{}", error_chain(&failure));
        }
    }
    Err(failure)
}

/// Until its next check passes. Gives the cause, with the card's name if there are several.
pub fn leave_out(context: &Context, card: CardIndex, cause: Cause) -> Cause {
    let machine = &context.machine;
    machine.set_working(card, None);
    match machine.cards.all().count() {
        1 => cause,
        _ => Cause::Card {
            name: machine.name_of(card).into(),
            source: cause.into(),
        },
    }
}
