//! Measures from the store what a simulation would otherwise assume.

use jiff::SignedDuration;
use reax_rules::model::Entry;
use sealed_pools::health::disagreement;

use crate::owner::context::OwnerContext;
use crate::owner::pairing::Pairing;
use crate::pools::DAY;

/// Only the entries of this long before the latest one count.
const WINDOW: SignedDuration = SignedDuration::from_hours(28 * 24);
/// Less history than this says too little.
const MIN_ENTRIES: usize = 10;
const MAX_COMPARED_ENTRIES: usize = 60;

#[derive(Default)]
pub struct PastLoad {
    pub entries_per_day: Option<f64>,
    /// Of the models that entries had to beat.
    pub accuracy: Option<f64>,
    pub disagreement: Option<f64>,
}

pub fn past_load(worker: &OwnerContext) -> PastLoad {
    let all = worker.state.model.entries.values();
    let started = all.clone().map(|entry| entry.first_seen).min();
    // An entry that was refused needs no draw.
    let mut entries: Vec<_> = all
        .filter(|entry| entry.package.is_some() && entry.inherited.is_none())
        .collect();
    entries.sort_by_key(|entry| entry.made);
    let Some(latest) = entries.last().map(|entry| entry.made) else {
        return PastLoad::default();
    };
    entries.retain(|entry| latest.duration_since(entry.made) <= WINDOW);
    let compared = compare_with_bars(worker, &entries);

    // Of the commitments from before the worker's start, it has seen only those that stayed.
    entries.retain(|entry| Some(entry.made) >= started);
    let span = entries
        .first()
        .map(|first| latest.duration_since(first.made));
    let span = span.filter(|span| *span >= DAY && entries.len() >= MIN_ENTRIES);
    PastLoad {
        entries_per_day: span.map(|span| (entries.len() - 1) as f64 / span.div_duration_f64(DAY)),
        accuracy: median(compared.iter().map(|[_, bar, both]| bar + both)),
        disagreement: median(compared.iter().map(|[own, bar, _]| own + bar)),
    }
}

/// The [`disagreement`] of the latest entries with their bars. Only the closer half counts, since the
/// question is how well a draw tells two close models apart.
fn compare_with_bars(worker: &OwnerContext, entries: &[&Entry]) -> Vec<[f64; 3]> {
    let compare = |entry: &&Entry| {
        // A draw whose rows have changed since is left out.
        let pairing = Pairing::of(worker, entry, entry.results.first()?).ok()?;
        Some(disagreement(&pairing.draw, &pairing.own, &pairing.bar))
    };
    let compared = entries.iter().rev().filter_map(compare);
    let mut compared: Vec<_> = compared.take(MAX_COMPARED_ENTRIES).collect();
    if compared.len() < MIN_ENTRIES {
        return Vec::new();
    }
    let gap = |[own, bar, _]: &[f64; 3]| (own - bar).abs();
    compared.sort_by(|one, other| gap(one).total_cmp(&gap(other)));
    compared.truncate(compared.len() / 2);
    compared
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
