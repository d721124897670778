//! Compares a new champion with the official base on one of its own draws, for the award review.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};
use reax_common::text::error_chain;
use reax_jobs::model::{ModelError, digest};
use reax_jobs::model_files::Role;
use reax_rules::model::{DrawKind, DrawNumber, DrawResult, Entry};
use reax_rules::{Fault, ModelRef};
use reax_store::notes::BaseComparison;
use reax_store::{Private, Store, StoreError};

use super::answer::{Sitting, kind_so_far};
use super::cast::Ready;
use super::files::{CheckedModel, inspect};
use crate::pools::LoadError;
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Rank, Wish};
use crate::scheduler::context::Context;
use crate::scheduler::pinned::Purpose;

#[derive(Debug, thiserror::Error)]
enum CompareError {
    #[error("its draw is not stored")]
    NoDraw,
    #[error("the pool has changed under its draw")]
    PoolChanged,
    /// The runner's reasons for refusing the base.
    #[error("{}", .0.join("; "))]
    Refused(Vec<String>),
    #[error("it cannot be run ({0:?})")]
    Failed(Fault),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Pool(#[from] LoadError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Blocked(#[from] Cause),
}

/// Its latest full draw that was made here.
fn draw_of(entry: &Entry) -> Option<&DrawResult> {
    entry
        .results
        .iter()
        .rfind(|result| result.draw != DrawNumber::UPSTREAM && result.kind != DrawKind::Screening)
}

/// The stored comparison. One with another base, or on a draw that is void, does not count.
pub fn base_comparison(
    store: &Store,
    entry: &Entry,
    base: &ModelRef,
) -> Result<Option<BaseComparison>, StoreError> {
    let counts = |stored: &BaseComparison| {
        stored.base == *base
            && entry
                .results
                .iter()
                .any(|result| result.draw == stored.draw)
    };
    Ok(store.note(&entry.id.0.to_string())?.filter(counts))
}

#[derive(Default)]
pub struct OfficialBase {
    last_failure: Cell<Option<Timestamp>>,
}

impl OfficialBase {
    pub fn is_due(&self, context: &Context) -> bool {
        let now = context.clock.now();
        let retry_s = context.config().rulebook.at(now).faults.retry_s;
        let wait = SignedDuration::ZERO..SignedDuration::from_secs(retry_s.max(1).into());
        let is_waiting = |at| wait.contains(&now.duration_since(at));
        !self.last_failure.get().is_some_and(is_waiting) && uncompared(context).is_some()
    }

    /// It decides nothing, so a failure only leaves the award without this evidence until the next try.
    /// That is an error only if the host has failed too.
    pub async fn compare_holders(&self, context: &Context) -> Result<(), Cause> {
        let Some((entry, base)) = uncompared(context) else {
            return Ok(());
        };
        let Err(error) = Box::pin(compare(context, &entry, &base)).await else {
            return Ok(());
        };
        let uid = entry.commitment.uid;
        tracing::warn!(
            "cannot compare UID {uid} with {base}: {}",
            error_chain(&error)
        );
        self.last_failure.set(Some(context.clock.now()));
        match error {
            CompareError::Blocked(cause) => Err(cause),
            _ => Ok(()),
        }
    }
}

/// A holder that has answered a full draw here, and the base that it has yet to be compared with.
fn uncompared(context: &Context) -> Option<(Entry, ModelRef)> {
    let base = context.config().models.official_base.clone()?;
    let store = context.store();
    let has_answered = |entry: &Entry| {
        let run = |result: &DrawResult| store.provenance(result.draw, &entry.commitment.model);
        matches!(draw_of(entry).map(run), Some(Ok(Some(_))))
    };
    let state = context.state();
    let mut holders = state.model.active(state.model.holders());
    let holder = holders.find(|entry| {
        matches!(base_comparison(store, entry, &base), Ok(None)) && has_answered(entry)
    });
    Some((holder?.clone(), base))
}

#[tracing::instrument(name = "official_base", skip_all, fields(uid = entry.commitment.uid))]
async fn compare(context: &Context, entry: &Entry, base: &ModelRef) -> Result<(), CompareError> {
    let store = context.store();
    let result = draw_of(entry).ok_or(CompareError::NoDraw)?;
    let record = store.draw(result.draw)?.ok_or(CompareError::NoDraw)?;
    let own = store.answers(result.draw, &entry.commitment.model)?;
    let own = own.ok_or(CompareError::NoDraw)?;
    let config = context.config();
    let rules = config.rulebook.for_draw(result.kind, result.at);
    let prepared =
        context.with_pools(|pools| pools.rebuild(&context.secret, result.draw, &record, rules))?;
    let prepared = prepared.ok_or(CompareError::PoolChanged)?;

    let _in_use = context.pins.hold(base);
    let files = inspect(context, base, Role::Other, Purpose::Other).await??;
    let digest = digest(
        &files
            .inspection
            .model
            .clone()
            .map_err(CompareError::Refused)?,
    );
    let ready = Ready {
        model: base.clone(),
        files: Some(CheckedModel::of(files.dir, files.inspection, &digest)?),
        admitted_digest: digest,
    };
    let same_kind = kind_so_far(context, result.draw)?.map(Wish::OfKind);
    let sitting = Sitting {
        context,
        draw: &prepared,
        cards: same_kind
            .filter(|wish| context.machine.cards.count(wish) > 0)
            .unwrap_or(Wish::Any),
        rank: Rank::Usual,
    };
    let tries = store.faults(prepared.number, base)?.len() + 1;
    let theirs = sitting
        .answer(&ready, tries)
        .await?
        .map_err(CompareError::Failed)?;
    let comparison = BaseComparison {
        base: base.clone(),
        draw: prepared.number,
        total: prepared.draw.gain(&own, &theirs),
        areas: prepared.draw.area_gains(&own, &theirs),
    };
    Ok(context.commit(Private::set_note(&entry.id.0.to_string(), &comparison))?)
}
