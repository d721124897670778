//! The view and the meters as text for Prometheus. No label holds anything of a miner's.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use reax_rules::Competition;

use crate::facts::Activity;
use crate::meters::Meters;
use crate::view::{Entry, View};

type Gauges = Family<Vec<(&'static str, &'static str)>, Gauge>;

pub fn metrics(view: &View, log_length: usize, meters: &Meters) -> String {
    let mut registry = Registry::with_prefix("reax");
    register_counts(&mut registry, view);
    register_tracks(&mut registry, view);
    if let Some(supply) = view.supply {
        let help = "In the version that is in force";
        add(
            &mut registry,
            "pool_draws_left",
            help,
            supply.draws_left as i64,
        );
        let days_left = Gauge::<f64, AtomicU64>::default();
        days_left.set(supply.days_left);
        registry.register(
            "pool_days_left",
            "At the recent or the expected pace of draws",
            days_left,
        );
        let help = "1 from a week before the pool is used up";
        add(&mut registry, "pool_low", help, supply.is_low.into());
    }
    let draws = ConstCounter::new(u64::from(view.state.draws));
    registry.register("draws", "Draws that were opened", draws);
    let log_entries = ConstCounter::new(log_length as u64);
    registry.register("log_entries", "The length of the public log", log_entries);
    meters.register(&mut registry);

    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    text
}

fn add(registry: &mut Registry, name: &str, help: &str, value: i64) {
    let gauge = Gauge::<i64>::default();
    gauge.set(value);
    registry.register(name, help, gauge);
}

fn register_counts(registry: &mut Registry, view: &View) {
    let state = &view.state;
    let help = "When the last cycle or task began or ended";
    add(
        registry,
        "updated_timestamp_seconds",
        help,
        state.updated.as_second(),
    );
    let is_abstaining = state.activity == Activity::Abstaining;
    add(
        registry,
        "abstaining",
        "1 while something that is due cannot be done",
        is_abstaining.into(),
    );
    if let Some(block) = state.block {
        add(
            registry,
            "chain_block",
            "The latest block that was read",
            block as i64,
        );
    }
    let awaiting = &view.reviews.awaiting;
    let overdue = awaiting.iter().filter(|review| {
        review
            .deadline
            .is_some_and(|deadline| deadline < state.updated)
    });
    for (name, help, count) in [
        (
            "ignored_commitments",
            "Commitments that make no entry",
            view.ignored.len(),
        ),
        (
            "engine_sessions",
            "Sessions with a verdict on the live track",
            view.measurements.len(),
        ),
        (
            "reviews_overdue",
            "Reviews that are past their deadline",
            overdue.count(),
        ),
        (
            "reviews_awaiting",
            "All that awaits the owner",
            awaiting.len(),
        ),
    ] {
        add(registry, name, help, count as i64);
    }
}

fn register_tracks(registry: &mut Registry, view: &View) {
    let entries = Gauges::default();
    for entry in &view.entries {
        let (track, status) = match entry {
            Entry::Generalist(model) => ("generalist", model.summary.status),
            Entry::Engine(engine) => ("engine", engine.status),
        };
        entries
            .get_or_create(&vec![("track", track), ("status", status)])
            .inc();
    }
    registry.register("entries", "Entries by track and status", entries);

    let state = &view.state;
    let model_holders = state
        .champion
        .as_ref()
        .map_or(0, |title| title.holders.len());
    let engine_holders = state
        .engine
        .iter()
        .flat_map(|engine| &engine.champion)
        .count();
    let queues = Gauges::default();
    let holders = Gauges::default();
    for (track, name, count) in [
        (Competition::Generalist, "generalist", model_holders),
        (Competition::Engine, "engine", engine_holders),
    ] {
        let labels = vec![("track", name)];
        let queued = view.queue.iter().filter(|row| row.track == track);
        queues.get_or_create(&labels).set(queued.count() as i64);
        holders.get_or_create(&labels).set(count as i64);
    }
    registry.register(
        "queue_length",
        "Entries that wait for a draw or a session",
        queues,
    );
    registry.register("title_holders", "0 while the title is vacant", holders);
}
