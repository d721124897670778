//! Takes the fingerprints that the copy checks compare.

use reax_common::text::error_chain;
use reax_jobs::model::{CardIndex, ModelError, digest};
use reax_jobs::model_files::Role;
use reax_jobs::model_files::folder::Watched;
use reax_rules::{Fault, ModelRef};
use reax_store::{Private, TakenFingerprint};

use super::blame::{blame, on_card};
use super::files::inspect;
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Lease, Rank, Wish};
use crate::scheduler::context::Context;
use crate::scheduler::locks::Work;
use crate::scheduler::pinned::Purpose;

/// Why a model has no fingerprint.
#[derive(Debug, thiserror::Error)]
#[error("{description}")]
pub struct Untaken {
    pub fault: Fault,
    description: String,
}

/// Stores the model's fingerprint, unless the files with this digest have one.
pub async fn take_fingerprint(
    context: &Context,
    model: &ModelRef,
    digest: &str,
    dir: &Watched,
) -> Result<Result<(), Untaken>, Cause> {
    let _lock = context.locks.take(Work::Fingerprint(model.clone())).await;
    if context.store().fingerprinted(model)?.as_deref() == Some(digest) {
        return Ok(Ok(()));
    }
    let take = async |lease: &Lease<'_>| {
        let Err(error) = take_on(context, lease, model, digest, dir).await? else {
            return Ok(Ok(()));
        };
        let description = error_chain(&error);
        let fault = blame(context, model, error, Some(lease)).await?;
        Ok(Err(Untaken { fault, description }))
    };
    on_card(context, &Wish::Any, Rank::Usual, take).await
}

/// For a command, which runs no check of the cards. `admitted` is the digest that the files must have.
pub async fn retake_fingerprint(
    context: &Context,
    model: &ModelRef,
    admitted: Option<&str>,
) -> Result<Result<(), ModelError>, Cause> {
    let _in_use = context.pins.hold(model);
    let files = match inspect(context, model, Role::Other, Purpose::Other).await? {
        Ok(files) => files,
        Err(error) => return Ok(Err(error)),
    };
    let found = files.inspection.model.ok().map(|facts| digest(&facts));
    let Some(found) = found.filter(|found| admitted.is_none_or(|admitted| admitted == found))
    else {
        return Ok(Err(ModelError::Changed));
    };
    let lease = context
        .machine
        .lease(&Wish::Card(CardIndex(0)), Rank::Usual)
        .await;
    take_on(
        context,
        &lease.ok_or(Cause::NoCard)?,
        model,
        &found,
        &files.dir,
    )
    .await
}

#[tracing::instrument(name = "run", skip_all, fields(%model))]
async fn take_on(
    context: &Context,
    lease: &Lease<'_>,
    model: &ModelRef,
    digest: &str,
    dir: &Watched,
) -> Result<Result<(), ModelError>, Cause> {
    let taken = context
        .machine
        .fingerprint(lease, &dir.path, context.probe_key())
        .await;
    let fingerprint = match taken {
        _ if !dir.is_unchanged() => return Ok(Err(ModelError::Changed)),
        Ok(fingerprint) => fingerprint,
        Err(error) => return Ok(Err(error.into())),
    };
    context.commit(Private::Fingerprint(TakenFingerprint {
        key: &context.probe_key(),
        model,
        digest,
        fingerprint: &fingerprint,
    }))?;
    Ok(Ok(()))
}
