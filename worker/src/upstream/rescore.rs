//! Scores each admitted model on the items that upstream's worker drew for it.

use std::collections::HashMap;

use anyhow::Context as _;
use reax_common::text::error_chain;
use reax_jobs::model::Questions;
use reax_rules::{ModelRef, Rules};
use reax_store::Private;
use reax_store::notes::Rescored;
use sealed_pools::{DrawSeed, Pool};

use super::state_files::UpstreamFiles;
use crate::scheduler::{Context, run_on_any_card};

/// Our score and upstream's, for each model whose first draw upstream's file lists. A model is run
/// once for each runner.
pub async fn rescore_models(
    context: &Context,
    upstream: &UpstreamFiles,
    rules: &Rules,
) -> anyhow::Result<HashMap<ModelRef, (f64, f64)>> {
    let now = context.clock.now();
    let state = context.state();
    let admitted = state
        .model
        .entries
        .values()
        .filter(|entry| entry.package.is_some());
    let admitted: HashMap<_, _> = admitted
        .map(|entry| (&entry.commitment.model, entry))
        .collect();
    let tracks = upstream.models.iter().flat_map(|file| file.tracks.values());
    let mut pool = None;
    let mut rescored = HashMap::new();
    for (model, upstream_score, items) in tracks.flat_map(|track| track.first_draws()) {
        let name = format!("{model} {}", context.runner_identity());
        let is_wanted = admitted
            .get(&model)
            .is_some_and(|entry| entry.inherited.is_none() || entry.stage.is_open());
        let is_old = |at| now.duration_since(at).as_secs() >= rules.faults.retry_s.into();
        let is_due = context
            .store()
            .note(&name)?
            .is_none_or(|Rescored(scores)| scores.is_err_and(is_old));
        if is_wanted && is_due {
            let scores = match rescore(context, &model, items, &mut pool, rules).await {
                Ok(ours) => Ok((ours, upstream_score)),
                Err(why) => {
                    tracing::warn!(
                        "cannot score {model} on upstream's items: {}",
                        error_chain(&*why)
                    );
                    Err(now)
                }
            };
            context.commit(Private::set_note(&name, &Rescored(scores)))?;
        }
        if let Some(Rescored(Ok(scores))) = context.store().note(&name)? {
            rescored.insert(model, scores);
        }
    }
    Ok(rescored)
}

#[tracing::instrument(skip_all, fields(%model))]
async fn rescore(
    context: &Context,
    model: &ModelRef,
    items: &[String],
    pool: &mut Option<Pool>,
    rules: &Rules,
) -> anyhow::Result<f64> {
    let pool = match pool {
        Some(pool) => pool,
        None => {
            let state = context.state();
            let version = state
                .model
                .pool_at(&rules.for_models(), context.clock.now());
            pool.insert(context.with_pools(|pools| pools.load(version, rules))?)
        }
    };
    let seed = DrawSeed::derive(&context.secret, "shadow", 0);
    let draw = pool
        .rebuild(items, seed)
        .context("our pool is not upstream's")?;
    let answers = run_on_any_card(context, model, &Questions::of(draw.items())).await??;
    Ok(draw.score(&answers).total)
}
