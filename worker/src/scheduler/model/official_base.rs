//! Compares a new champion with the official base on one of its own draws, for the award review.

use jiff::{SignedDuration, Timestamp};
use reax_common::text::error_chain;
use reax_jobs::model::{ModelError, digest};
use reax_rules::model::{DrawKind, DrawNumber, DrawResult, Entry};
use reax_rules::{Fault, ModelRef};
use reax_store::notes::BaseComparison;
use reax_store::{Private, Store, StoreError};

use super::answer::{answer, prepare};
use super::canary::check_canary;
use crate::config::paths::{self, Lock, PathsError};
use crate::pools::LoadError;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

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
    Paths(#[from] PathsError),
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
    next_try: Option<Timestamp>,
}

impl OfficialBase {
    /// It decides nothing, so a failure only leaves the award without this evidence until the next try.
    /// That is an error only if the host has failed too.
    pub async fn compare_holders(&mut self, context: &mut Context) -> Result<(), Cause> {
        let now = context.clock.now();
        let Some(base) = context.config.models.official_base.clone() else {
            return Ok(());
        };
        let state = context.journal.snapshot();
        if self.next_try.is_some_and(|next_try| now < next_try) || state.model.open_draw.is_some() {
            return Ok(());
        }
        for entry in state.model.active(state.model.holders()) {
            if let Err(error) = compare(context, entry, &base).await {
                let uid = entry.commitment.uid;
                tracing::warn!(
                    "cannot compare UID {uid} with {base}: {}",
                    error_chain(&error)
                );
                let retry_s = context.config.rulebook.at(now).faults.retry_s;
                self.next_try = Some(now + SignedDuration::from_secs(retry_s.into()));
                check_canary(context).await?;
            }
        }
        Ok(())
    }
}

#[tracing::instrument(name = "official_base", skip_all, fields(uid = entry.commitment.uid))]
async fn compare(
    context: &mut Context,
    entry: &Entry,
    base: &ModelRef,
) -> Result<(), CompareError> {
    let store = context.store();
    let is_done = base_comparison(store, entry, base)?.is_some();
    let Some(result) = draw_of(entry).filter(|_| !is_done) else {
        return Ok(());
    };
    let record = store.draw(result.draw)?.ok_or(CompareError::NoDraw)?;
    let Some(own) = store.answers(result.draw, &entry.commitment.model)? else {
        return Ok(());
    };
    let rules = context.config.rulebook.for_draw(result.kind, result.at);
    let prepared = context
        .pools()
        .rebuild(&context.secret, result.draw, &record, rules)?;
    let prepared = prepared.ok_or(CompareError::PoolChanged)?;

    let _lock = paths::wait_for(&context.config, Lock::Gpu).await?;
    let (_, inspection) = context.host.inspect(base, &context.pinned()).await?;
    let digest = digest(&inspection.model.map_err(CompareError::Refused)?);
    let ready = prepare(context, &prepared, base, &digest)
        .await?
        .map_err(CompareError::Failed)?;
    let tries = context.store().faults(prepared.number, base)?.len() + 1;
    let theirs = answer(context, &prepared, &ready, tries)
        .await?
        .map_err(CompareError::Failed)?;
    let comparison = BaseComparison {
        base: base.clone(),
        draw: prepared.number,
        total: prepared.draw.gain(&own, &theirs),
        areas: prepared.draw.area_gains(&own, &theirs),
    };
    Ok(context
        .journal
        .commit(Private::set_note(&entry.id.0.to_string(), &comparison))?)
}
