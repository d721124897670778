//! Takes the fingerprints of the owner's known bases: the listed ones, and the default ones.

use jiff::{SignedDuration, Timestamp};
use reax_common::text::error_chain;
use reax_jobs::model::{ModelError, digest};
use reax_jobs::model_files::{DefaultBase, FetchError};
use reax_rules::model::copies::Shape;
use reax_rules::{Fault, ModelRef};
use reax_store::notes::{BaseFailure, BaseLookup};
use reax_store::{Private, StoreError};

use super::fingerprints::take_fingerprint;
use crate::config::paths::{self, Lock};
use crate::copies::lookup_of;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

#[derive(Debug, thiserror::Error)]
enum BaseError {
    /// The runner's reasons.
    #[error("{}", .0.join("; "))]
    Refused(Vec<String>),
    #[error(transparent)]
    Model(#[from] ModelError),
}

impl BaseError {
    /// Whether another try is costly, and likely to fail alike.
    fn is_lasting(&self) -> bool {
        match self {
            Self::Refused(_) => true,
            Self::Model(ModelError::Fetch(error)) => {
                matches!(error, FetchError::Long { .. } | FetchError::Hash(_))
            }
            Self::Model(ModelError::Run(error)) => {
                !error.stops_every_run() && !error.is_device_failure()
            }
            Self::Model(ModelError::Changed) => false,
        }
    }
}

/// Whom a base is taken for.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// The admission of this model, which has the GPU lock.
    Admission(&'a ModelRef),
    /// Entries that were admitted without the base.
    Recheck,
}

/// Without a listed base, honest fine-tunes of it could be taken for copies of one another.
pub async fn require_listed_bases(
    context: &mut Context,
    entry: &ModelRef,
) -> Result<Result<(), Fault>, Cause> {
    for base in &context.config.models.listed_bases().to_vec() {
        if let Err(error) = take(context, base, Occasion::Admission(entry)).await? {
            let problem = error_chain(&error);
            tracing::warn!(
                "no entry is admitted while {base} of models.known_bases fails: {problem}"
            );
            return Ok(Err(Fault::Host));
        }
    }
    Ok(Ok(()))
}

/// Takes a base that the owner has just listed, without waiting for the next admission.
pub async fn take_listed_bases(context: &mut Context) -> Result<(), Cause> {
    for base in &context.config.models.listed_bases().to_vec() {
        let name = base.to_string();
        let lookup: BaseLookup = context.store().note(&name)?.unwrap_or_default();
        if !must_wait(&lookup, context.clock.now())
            && let Err(error) = take(context, base, Occasion::Recheck).await?
        {
            let problem = error_chain(&error);
            tracing::warn!("{base} of models.known_bases lifts no link yet: {problem}");
            note_failure(context, &name, lookup, &error)?;
        }
    }
    Ok(())
}

/// Downloads only the default bases whose shape `is_wanted`. One that fails stops nothing: the copy
/// checks flag each entry of its shape until a later try succeeds.
pub async fn take_default_bases(
    context: &mut Context,
    is_wanted: impl Fn(&Shape) -> bool,
    occasion: Occasion<'_>,
) -> Result<(), Cause> {
    for base in &context.config.models.default_bases.clone() {
        let name = base.to_string();
        let stored = lookup_of(context.store(), base)?;
        if must_wait(&stored, context.clock.now()) || is_taken(context, stored.model.as_ref())? {
            continue;
        }
        let mut lookup = BaseLookup {
            failure: None,
            ..stored.clone()
        };
        let found = look_up(context, base, &mut lookup).await;
        if found.is_ok() && lookup != stored {
            context.journal.commit(Private::set_note(&name, &lookup))?;
        }
        let is_needed = is_wanted(&lookup.shape.clone().unwrap_or_else(|| base.assumed_shape()));
        let taken = match found {
            Ok(model) if is_needed => take(context, &model, occasion).await?,
            Ok(_) => Ok(()),
            Err(error) => Err(ModelError::from(error).into()),
        };
        let Err(error) = taken else { continue };
        if is_needed {
            tracing::warn!(
                "entries with the shape of the default base {name} are held while it fails: {}",
                error_chain(&error)
            );
        }
        note_failure(context, &name, lookup, &error)?;
    }
    Ok(())
}

/// Asks for what `lookup` lacks. A branch is resolved only once, so that the base never moves.
async fn look_up(
    context: &Context,
    base: &DefaultBase,
    lookup: &mut BaseLookup,
) -> Result<ModelRef, FetchError> {
    let models = &context.host.models;
    let model = match lookup.model.clone() {
        Some(model) => model,
        None => models.head_of(&base.repo()).await?,
    };
    lookup.model = Some(model.clone());
    if lookup.shape.is_none() {
        lookup.shape = Some(models.shape_of(&model).await?);
    }
    Ok(model)
}

fn is_taken(context: &Context, base: Option<&ModelRef>) -> Result<bool, StoreError> {
    base.map_or(Ok(false), |base| {
        Ok(context.store().fingerprinted(base)?.is_some())
    })
}

async fn take(
    context: &mut Context,
    base: &ModelRef,
    occasion: Occasion<'_>,
) -> Result<Result<(), BaseError>, Cause> {
    if is_taken(context, Some(base))? {
        return Ok(Ok(()));
    }
    let mut pinned = context.pinned()();
    if let Occasion::Admission(entry) = occasion {
        pinned.always.insert(entry.clone());
    }
    let (dir, inspection) = match context.host.inspect(base, &|| pinned.clone()).await {
        Ok(inspected) => inspected,
        Err(error) => return Ok(Err(error.into())),
    };
    let digest = match inspection.model {
        Ok(facts) => digest(&facts),
        Err(reasons) => return Ok(Err(BaseError::Refused(reasons))),
    };
    let _lock = match occasion {
        Occasion::Admission(_) => None,
        Occasion::Recheck => Some(paths::wait_for(&context.config, Lock::Gpu).await?),
    };
    let taken = take_fingerprint(context, base, &digest, &dir).await?;
    Ok(taken.map_err(Into::into))
}

/// A failure that lies in the future was noted under a wrong clock.
fn must_wait(lookup: &BaseLookup, now: Timestamp) -> bool {
    lookup.failure.as_ref().is_some_and(|failure| {
        let wait = SignedDuration::ZERO..SignedDuration::from_secs(failure.retry_s.into());
        wait.contains(&now.duration_since(failure.at))
    })
}

fn note_failure(
    context: &mut Context,
    name: &str,
    mut lookup: BaseLookup,
    error: &BaseError,
) -> Result<(), StoreError> {
    let now = context.clock.now();
    let rules = &context.config.rulebook.at(now).faults;
    lookup.failure = Some(BaseFailure {
        at: now,
        retry_s: match error.is_lasting() {
            true => rules.base_retry_s,
            false => rules.retry_s,
        },
        problem: error_chain(error),
    });
    context.journal.commit(Private::set_note(name, &lookup))
}
