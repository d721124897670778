//! Entries an hour on many cards, in simulated time. Run it with `--no-capture` for the figures.

use jiff::SignedDuration;

use super::world::*;

const ENTRIES: u8 = 240;

/// All entries are committed at once. Gives the rate, and the share of the time in which a card is busy.
fn work_off_queue(cards: usize, runs_per_hour: i64) -> (f64, f64) {
    let mut world = World::with_settings(&vec!["a"; cards], |site| {
        site.set_rule("queue", "runs_per_hour", runs_per_hour);
        site.set_rule("score", "resamples", 2);
        site.set_rule("draw", "v5_use_limit", 1000);
        site.set_rule("draw", "v4_use_limit", 1000);
    });
    for uid in 1..=ENTRIES {
        world.enter(uid, WEAK);
    }
    world.poll = minutes(1);
    let start = world.now();
    let is_scored = |entry: &reax_rules::model::Entry| !entry.results.is_empty();
    world.run_for(minutes(1));
    while !world.state().model.entries.values().all(is_scored) {
        world.run_for(minutes(1));
    }
    let span = world.now().duration_since(start);
    let busy: SignedDuration = world.machine.cards.iter().map(|card| card.busy.get()).sum();
    let rate = f64::from(ENTRIES) / span.div_duration_f64(hours(1));
    let share = busy.div_duration_f64(span) / cards as f64;
    let draws = world.state().model.draws_opened;
    println!(
        "{cards} cards, {runs_per_hour} runs an hour: {rate:.0} entries an hour in {draws} draws, {:.0} % busy",
        100.0 * share
    );
    (rate, share)
}

#[test]
fn more_cards_score_more_entries_an_hour() {
    let [few, some, many] = [4, 16, 64].map(|cards| work_off_queue(cards, 10_000));
    assert!(few.1 > 0.85 && some.0 > 2.5 * few.0 && many.0 > 1.5 * some.0);
}
