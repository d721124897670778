//! The end of a shadow worker's cycle: scoring on upstream's own items, and the report.

use std::collections::HashMap;

use anyhow::Context;
use jiff::Timestamp;
use reax_rules::remote::take_over;
use reax_rules::{ModelRef, Rules, State};
use sealed_pools::{DrawSeed, Pool};
use serde::{Deserialize, Serialize};

use super::differences::{ShadowReport, compare};
use super::files::UpstreamFiles;
use crate::common::text::error_chain;
use crate::config::paths::{self, Lock};
use crate::jobs::model::runner::{self, Questions};
use crate::jobs::model_files::Role;
use crate::scheduler::Worker;
use crate::store::notes::Note;

/// Our score and upstream's on one of upstream's draws, or else when it could last not be had.
#[derive(Serialize, Deserialize)]
struct Rescored(Result<(f64, f64), Timestamp>);

impl Note for Rescored {
    const KIND: &str = "shadow score";
}

impl Worker {
    /// Runs each admitted model, once for each runner, on the items of its first draw upstream, where the file has them.
    pub async fn shadow_report(&self, upstream: &UpstreamFiles) -> anyhow::Result<ShadowReport> {
        let now = self.clock.now();
        let (rules, mut pool) = (self.config.rulebook.at(now), None);
        let takeover = take_over(
            upstream.models.as_ref(),
            upstream.engines.as_ref(),
            rules,
            now,
        );
        let mut theirs = State::default();
        takeover
            .map_err(anyhow::Error::msg)?
            .events
            .iter()
            .for_each(|(at, it)| theirs.apply(*at, it));

        let admitted = self
            .state
            .entries
            .values()
            .filter(|it| it.package.is_some());
        let admitted: HashMap<_, _> = admitted.map(|it| (&it.commitment.model, it)).collect();
        let tracks = upstream.models.iter().flat_map(|file| file.tracks.values());
        let mut rescored = HashMap::new();
        for (model, score, items) in tracks.flat_map(|track| track.first_draws()) {
            let (name, entry) = (
                format!("{model} {}", self.sandbox.identity()),
                admitted.get(&model),
            );
            let is_wanted = entry.is_some_and(|it| it.inherited.is_none() || it.stage.is_open());
            let is_old = |at| now.duration_since(at).as_secs() >= rules.faults.retry_s.into();
            let is_due = self
                .store
                .note(&name)?
                .is_none_or(|Rescored(it)| it.is_err_and(is_old));
            if is_wanted && is_due {
                let ours = self.rescore(&model, items, &mut pool, rules).await;
                let ours = ours.inspect_err(|why| {
                    tracing::warn!(
                        "cannot score {model} on upstream's items: {}",
                        error_chain(&**why)
                    );
                });
                self.store.set_note(
                    &name,
                    &Rescored(ours.map(|ours| (ours, score)).or(Err(now))),
                )?;
            }
            rescored.extend(
                self.store
                    .note(&name)?
                    .and_then(|Rescored(pair)| Some((model, pair.ok()?))),
            );
        }
        Ok(compare(&self.state, &theirs, &rescored, rules))
    }

    async fn rescore(
        &self,
        model: &ModelRef,
        items: &[String],
        pool: &mut Option<Pool>,
        rules: &Rules,
    ) -> anyhow::Result<f64> {
        let pool = match pool {
            Some(pool) => pool,
            None => pool.insert(
                self.pools()
                    .load(self.state.pool_at(rules, self.clock.now()), rules)?,
            ),
        };
        let seed = DrawSeed::derive(&self.secret, "shadow", 0);
        let draw = pool
            .rebuild(items, seed)
            .context("our pool is not upstream's")?;
        let _lock = paths::turn(&self.config, Lock::Gpu).await?;
        let (dir, _) = self.fetch_and_inspect(model, Role::Other).await?;
        let answered = runner::answer(
            &self.sandbox,
            &dir.path,
            &Questions::of(draw.items()),
            |_| {},
        )
        .await?;
        Ok(draw.score(&answered.into_answers()).total)
    }
}
