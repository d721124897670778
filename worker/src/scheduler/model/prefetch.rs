//! Downloads the entries that wait for admission, while a draw has the GPU.

use std::time::Duration;

use reax_common::text::error_chain;
use reax_jobs::model_files::{Models, Role};
use reax_rules::State;
use reax_rules::model::Entry;

use crate::config::Config;
use crate::scheduler::pinned::{models_of_draw, pinned_models};

const POLL: Duration = Duration::from_secs(1);

/// It may be dropped. It decides nothing: admission meets any failure again.
#[tracing::instrument(skip_all)]
pub async fn prefetch(models: &Models, state: &State, config: &Config) {
    let is_waiting = |entry: &&Entry| {
        entry.stage.is_open()
            && entry.package.is_none()
            && entry.wait.is_none()
            && entry.hold.is_none()
    };
    let mut waiting: Vec<_> = state.model.entries.values().filter(is_waiting).collect();
    waiting.sort_by_key(|entry| entry.commitment_order());
    // The draw's own models get the bandwidth and the cache's space first.
    while !waiting.is_empty() && !models_of_draw(state).all(|model| models.has(model)) {
        tokio::time::sleep(POLL).await;
    }
    let mut pinned = pinned_models(state, config);
    // These include the parents.
    pinned.always.extend(pinned.if_possible.drain());
    for model in waiting.into_iter().map(|entry| &entry.commitment.model) {
        let Err(error) = models.fetch(model, Role::Entry, &pinned).await else {
            continue;
        };
        tracing::debug!("{model} is not fetched ahead: {}", error_chain(&error));
        if error.into_findings().is_err() {
            return;
        }
    }
}
