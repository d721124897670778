//! The view in Prometheus' text format. No label holds anything of a miner's.

use std::collections::BTreeMap;

use reax_rules::Competition;

use crate::facts::{Activity, Supply};
use crate::view::{Entry, View};

pub fn metrics(view: &View, log_length: usize) -> String {
    let mut text = String::new();
    let mut add = |name: &str, help: &str, rows: Vec<(String, f64)>| {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        text += &format!("# HELP reax_{name} {help}\n# TYPE reax_{name} {kind}\n");
        text.extend(
            rows.iter()
                .map(|(labels, value)| format!("reax_{name}{labels} {value}\n")),
        );
    };
    let one = |value: f64| vec![(String::new(), value)];
    let by_track = |value: &dyn Fn(Competition) -> f64| {
        let tracks = [
            (Competition::Generalist, "generalist"),
            (Competition::Engine, "engine"),
        ];
        tracks
            .map(|(track, name)| (format!("{{track=\"{name}\"}}"), value(track)))
            .into()
    };
    let state = &view.state;
    let mut entries = BTreeMap::<_, f64>::new();
    for entry in &view.entries {
        let (track, status) = match entry {
            Entry::Generalist(model) => ("generalist", model.summary.status),
            Entry::Engine(engine) => ("engine", engine.status),
        };
        *entries
            .entry(format!("{{track=\"{track}\",status=\"{status}\"}}"))
            .or_default() += 1.0;
    }
    let holders = |track| match track {
        Competition::Generalist => state
            .champion
            .as_ref()
            .map_or(0, |title| title.holders.len()) as f64,
        Competition::Engine => f64::from(
            state
                .engine
                .as_ref()
                .is_some_and(|engine| engine.champion.is_some()),
        ),
    };
    add(
        "updated_timestamp_seconds",
        "When the last cycle or task began or ended.",
        one(state.updated.as_second() as f64),
    );
    add(
        "evaluating",
        "1 during a task.",
        one(f64::from(state.activity == Activity::Evaluating)),
    );
    add(
        "abstaining",
        "1 if the last cycle left something undone.",
        one(f64::from(state.activity == Activity::Abstaining)),
    );
    add(
        "chain_block",
        "The latest block that was read.",
        state
            .block
            .map(|block| one(block as f64))
            .unwrap_or_default(),
    );
    add(
        "entries",
        "Entries by track and status.",
        entries.into_iter().collect(),
    );
    add(
        "queue_length",
        "Entries that wait for a draw or a session.",
        by_track(&|track| view.queue.iter().filter(|row| row.track == track).count() as f64),
    );
    add(
        "title_holders",
        "0 while the title is vacant.",
        by_track(&holders),
    );
    add(
        "ignored_commitments",
        "Commitments that make no entry.",
        one(view.ignored.len() as f64),
    );
    add(
        "draws_total",
        "Draws that were opened.",
        one(state.draws.into()),
    );
    add(
        "engine_sessions",
        "Sessions with a verdict on the live track.",
        one(view.measurements.len() as f64),
    );
    let awaiting = &view.reviews.awaiting;
    let overdue = awaiting.iter().filter(|review| {
        review
            .deadline
            .is_some_and(|deadline| deadline < state.updated)
    });
    add(
        "reviews_overdue",
        "Reviews that are past their deadline.",
        one(overdue.count() as f64),
    );
    add(
        "reviews_awaiting",
        "All that awaits the owner.",
        one(awaiting.len() as f64),
    );
    let of_pool = |value: fn(Supply) -> f64| {
        view.supply
            .map(|supply| one(value(supply)))
            .unwrap_or_default()
    };
    add(
        "pool_draws_left",
        "In the version that is in force.",
        of_pool(|supply| supply.draws_left as f64),
    );
    add(
        "pool_days_left",
        "At the recent pace of draws.",
        of_pool(|supply| supply.days_left),
    );
    add(
        "pool_low",
        "1 from a week before the pool is used up.",
        of_pool(|supply| supply.is_low.into()),
    );
    add(
        "log_entries_total",
        "The length of the public log.",
        one(log_length as f64),
    );
    text
}
