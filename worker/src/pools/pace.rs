//! How many draws a day the pool has to supply.

use jiff::{SignedDuration, Timestamp};
use reax_api::Pace;
use reax_rules::model::{PACE_WINDOW_S, State};
use reax_rules::{Rulebook, Rules};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);
const WEEK: SignedDuration = SignedDuration::from_secs(PACE_WINDOW_S as i64);
/// The chance that an entry gets a close call's draw, and likewise a confirmation. It is fitted to `simulate`.
const FURTHER_DRAW_CHANCE: f64 = 0.06;

/// The faster of the last day and the last week, and a draw a day at least. The expected load stands in
/// for the week until there is a whole one.
pub fn draws_per_day(
    state: &State,
    rulebook: &Rulebook,
    expected_entries_per_day: f64,
    now: Timestamp,
) -> (f64, Pace) {
    let first_seen = state.entries.values().next().map(|entry| entry.first_seen);
    let since = first_seen.unwrap_or(now).max(cycle_start(rulebook, now));
    let per_day = |window: SignedDuration| {
        let spent = state.spent_draws.iter();
        let recent = spent.filter(|&&at| since <= at && now.duration_since(at) < window);
        recent.count() as f64 / window.div_duration_f64(DAY)
    };
    let recent = per_day(DAY).max(per_day(WEEK)).max(1.0);
    let expected = expected_draws_per_day(rulebook.at(now), expected_entries_per_day);
    if now.duration_since(since) < WEEK && expected >= recent {
        (expected, Pace::Expected)
    } else {
        (recent, Pace::Recent)
    }
}

/// Since when entries gather for as long as now. The draws before that say nothing about the pace.
fn cycle_start(rulebook: &Rulebook, now: Timestamp) -> Timestamp {
    let cycle_s = rulebook.at(now).queue.cycle_s;
    let started = rulebook.versions().iter().rev();
    let started = started.filter(|rules| rules.starts <= now);
    let mut start = now;
    for rules in started.chain([rulebook.at(Timestamp::MIN)]) {
        if rules.queue.cycle_s != cycle_s {
            break;
        }
        start = rules.starts;
    }
    start
}

/// Entries arrive at random. A first draw opens once a cycle has passed and an entry waits.
fn expected_draws_per_day(rules: &Rules, entries_per_day: f64) -> f64 {
    if entries_per_day == 0.0 {
        return 0.0;
    }
    let cycle_days = f64::from(rules.queue.cycle_s) / DAY.as_secs_f64();
    let days_between = cycle_days + (-entries_per_day * cycle_days).exp() / entries_per_day;
    // A draw also runs the champion and a base.
    let room = rules.queue.runs_per_hour.saturating_sub(2).max(1);
    let entries_per_draw = (entries_per_day * days_between).min(room as f64);
    let further = 1.0 - (1.0 - FURTHER_DRAW_CHANCE).powf(entries_per_draw);
    let screening = f64::from(rules.screening.enabled) * rules.screening.share;
    (screening + 1.0 + 2.0 * further) / days_between
}
