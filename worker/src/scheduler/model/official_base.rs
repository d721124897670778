//! A new champion beside the official base on one of its own draws, for the award review.

use anyhow::{Context, anyhow};
use jiff::SignedDuration;
use reax_rules::{DrawKind, DrawNumber, DrawResult, Entry, ModelRef};

use crate::common::text::error_chain;
use crate::config::paths::{self, Lock};
use crate::jobs::model::runner::digest;
use crate::jobs::model_files::Role;
use crate::owner::BaseComparison;
use crate::scheduler::cycle::{Cause, Worker};

/// Its latest full draw that was made here.
fn draw_of(entry: &Entry) -> Option<&DrawResult> {
    entry
        .results
        .iter()
        .rfind(|it| it.draw != DrawNumber::UPSTREAM && it.kind != DrawKind::Screening)
}

impl Worker {
    /// It decides nothing, so a failure only leaves the award without this evidence until the next try.
    /// That is an error only if the host has failed too.
    pub async fn compare_holders_with_official_base(&mut self) -> Result<(), Cause> {
        let now = self.clock.now();
        let Some(base) = self.config.models.official_base.as_ref() else {
            return Ok(());
        };
        if now < self.next_base_try || self.state.open_draw.is_some() {
            return Ok(());
        }
        for entry in self.state.in_play(self.state.holders()) {
            if let Err(error) = self.compare(entry, base).await {
                let uid = entry.commitment.uid;
                tracing::warn!(
                    "cannot compare UID {uid} with {base}: {}",
                    error_chain(&*error)
                );
                let retry_s = self.config.rulebook.at(now).faults.retry_s;
                self.next_base_try = now + SignedDuration::from_secs(retry_s.into());
                self.check_canary().await?;
            }
        }
        Ok(())
    }

    async fn compare(&self, entry: &Entry, base: &ModelRef) -> anyhow::Result<()> {
        let is_done = BaseComparison::of(&self.store, entry, base)?.is_some();
        let Some(result) = draw_of(entry).filter(|_| !is_done) else {
            return Ok(());
        };
        let record = self
            .store
            .draw(result.draw)?
            .context("its draw is not stored")?;
        let Some(own) = self.store.answers(result.draw, &entry.commitment.model)? else {
            return Ok(());
        };
        let rules = self.config.rulebook.for_draw(result.kind, result.at);
        let live = self
            .pools()
            .rebuild(&self.secret, (result.draw, &record), rules)?;
        let live = live.context("the pool has changed under its draw")?;

        let _lock = paths::turn(&self.config, Lock::Gpu).await?;
        let facts = self.fetch_and_inspect(base, Role::Other).await?.1.model;
        let digest = digest(&facts.map_err(|it| anyhow!(it.join("; ")))?);
        let failed = |fault| anyhow!("it cannot be run ({fault:?})");
        let ready = self.prepare(&live, base, &digest).await?.map_err(failed)?;
        let tries = self.store.faults(live.number, base)?.len() + 1;
        let theirs = self.serve(&live, &ready, tries).await?.map_err(failed)?;
        let comparison = BaseComparison {
            base: base.clone(),
            draw: live.number,
            total: live.draw.gain(&own, &theirs),
            areas: live.draw.area_gains(&own, &theirs),
        };
        Ok(self.store.set_note(&entry.id.0.to_string(), &comparison)?)
    }
}
