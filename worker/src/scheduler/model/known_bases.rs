//! Takes the fingerprints of the owner's known bases: the listed ones, and the default ones.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use reax_common::text::error_chain;
use reax_jobs::model::{ModelError, digest};
use reax_jobs::model_files::{DefaultBase, FetchError, Role};
use reax_jobs::on_own_thread;
use reax_rules::model::copies::{Shape, claims};
use reax_rules::{Fault, ModelRef, State};
use reax_store::notes::{BaseFailure, BaseLookup};
use reax_store::{Private, StoreError};

use super::files::inspect;
use super::fingerprints::{Untaken, take_fingerprint};
use crate::copies::lookup_of;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::locks::Work;
use crate::scheduler::pinned::Purpose;

#[derive(Debug, thiserror::Error)]
enum BaseError {
    /// The runner's reasons.
    #[error("{}", .0.join("; "))]
    Refused(Vec<String>),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Fingerprint(#[from] Untaken),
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
            Self::Fingerprint(untaken) => untaken.fault != Fault::Host,
        }
    }
}

/// Takes the known bases that admitted entries still lack.
#[tracing::instrument(skip_all)]
pub async fn take_known_bases(context: &Context) -> Result<(), Cause> {
    let shapes = shapes_that_can_change(&context.state());
    if shapes.is_empty() {
        return Ok(());
    }
    take_listed_bases(context).await?;
    let is_wanted = |shape: &Shape| {
        (shapes.iter()).any(|(architecture, parameters)| shape.fits(architecture, *parameters))
    };
    take_default_bases(context, is_wanted).await
}

/// The architecture and the size of each entry whose verdict a new base could change.
fn shapes_that_can_change(state: &State) -> BTreeSet<(String, u64)> {
    claims::open_to_recheck(&state.model)
        .filter_map(|entry| entry.package.as_ref())
        .map(|package| (package.architecture.clone(), package.parameters))
        .collect()
}

/// Without a listed base, honest fine-tunes of it could be taken for copies of one another.
pub async fn require_listed_bases(context: &Context) -> Result<Result<(), Fault>, Cause> {
    for base in &context.config().models.listed_bases().to_vec() {
        if let Err(error) = take(context, base).await? {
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
async fn take_listed_bases(context: &Context) -> Result<(), Cause> {
    for base in &context.config().models.listed_bases().to_vec() {
        let name = base.to_string();
        let lookup: BaseLookup = context.store().note(&name)?.unwrap_or_default();
        if !must_wait(&lookup, context.clock.now())
            && let Err(error) = take(context, base).await?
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
    context: &Context,
    is_wanted: impl Fn(&Shape) -> bool,
) -> Result<(), Cause> {
    for base in &context.config().models.default_bases.clone() {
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
            context.commit(Private::set_note(&name, &lookup))?;
        }
        let is_needed = is_wanted(&lookup.shape.clone().unwrap_or_else(|| base.assumed_shape()));
        let taken = match found {
            Ok(model) if is_needed => take(context, &model).await?,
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
    let model = match lookup.model.clone() {
        Some(model) => model,
        None => {
            let models = context.models.clone();
            let repo = base.repo();
            on_own_thread(move || async move { models.head_of(&repo).await }).await?
        }
    };
    lookup.model = Some(model.clone());
    if lookup.shape.is_none() {
        let models = context.models.clone();
        let model = model.clone();
        let shape = on_own_thread(move || async move { models.shape_of(&model).await });
        lookup.shape = Some(shape.await?);
    }
    Ok(model)
}

fn is_taken(context: &Context, base: Option<&ModelRef>) -> Result<bool, StoreError> {
    base.map_or(Ok(false), |base| {
        Ok(context.store().fingerprinted(base)?.is_some())
    })
}

async fn take(context: &Context, base: &ModelRef) -> Result<Result<(), BaseError>, Cause> {
    let _lock = context.locks.take(Work::AsBase(base.clone())).await;
    if is_taken(context, Some(base))? {
        return Ok(Ok(()));
    }
    let _in_use = context.pins.hold(base);
    let files = match inspect(context, base, Role::Other, Purpose::Other).await? {
        Ok(files) => files,
        Err(error) => return Ok(Err(error.into())),
    };
    let digest = match files.inspection.model {
        Ok(facts) => digest(&facts),
        Err(reasons) => return Ok(Err(BaseError::Refused(reasons))),
    };
    let taken = take_fingerprint(context, base, &digest, &files.dir).await?;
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
    context: &Context,
    name: &str,
    mut lookup: BaseLookup,
    error: &BaseError,
) -> Result<(), StoreError> {
    let now = context.clock.now();
    let config = context.config();
    let rules = &config.rulebook.at(now).faults;
    lookup.failure = Some(BaseFailure {
        at: now,
        retry_s: match error.is_lasting() {
            true => rules.base_retry_s,
            false => rules.retry_s,
        },
        problem: error_chain(error),
    });
    context.commit(Private::set_note(name, &lookup))
}
