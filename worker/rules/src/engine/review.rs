//! The owner's decision on an image.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Stage};
use super::event::Event;
use super::settings::TitleRules;
use super::standing;
use super::state::{Pause, State};
use crate::common::{BLOCK_S, Digest, after, cut};

/// Saying the same twice changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    /// The image may run.
    Pass,
    /// An entry that failures have put on hold gets its tries back.
    Retry,
    /// What it shares with these images is nobody's own work. None stands for all.
    Unrelated(Vec<Digest>),
    Reject(String),
    Copy(String),
}

pub(crate) fn decide(
    state: &State,
    entry: &Entry,
    review: &Review,
    rules: &TitleRules,
    now: Timestamp,
    block: u64,
) -> Vec<Event> {
    let id = entry.id;
    match review {
        Review::Pass if entry.is_owner && !entry.is_reviewed => vec![Event::Reviewed { entry: id }],
        Review::Retry if entry.is_held => vec![Event::Released { entry: id }],
        Review::Unrelated(digests) => Vec::from_iter(dismiss(state, entry, digests)),
        Review::Reject(why) if can_reject(entry) => standing::remove(
            entry,
            block,
            Event::Rejected {
                entry: id,
                reason: cut(why),
            },
        ),
        // Anyone can commit a digest, but only its owner made the copy.
        Review::Copy(why) if entry.is_owner && !entry.is_struck() => {
            let pause = pause(state, entry, rules, now, block);
            standing::remove(
                entry,
                block,
                Event::Struck {
                    entry: id,
                    reason: cut(why),
                    pause,
                },
            )
        }
        Review::Pass | Review::Retry | Review::Reject(_) | Review::Copy(_) => Vec::new(),
    }
}

/// An entry that is out can still be run as a parent, if it has a score.
fn can_reject(entry: &Entry) -> bool {
    let is_out = matches!(entry.stage, Stage::Invalid { .. } | Stage::Withdrawn);
    entry.stage.is_active() || entry.can_return() || is_out && entry.best_score().is_some()
}

fn dismiss(state: &State, entry: &Entry, digests: &[Digest]) -> Option<Event> {
    let detected = entry
        .detected()
        .filter_map(|reuse| state.entries.get(&reuse.origin));
    let named = detected.filter(|origin| digests.is_empty() || digests.contains(origin.digest()));
    let origins: Vec<_> = named.map(|origin| origin.id).collect();
    (!origins.is_empty()).then_some(Event::Unrelated {
        entry: entry.id,
        origins,
    })
}

/// From its second strike on a hotkey is paused. An image is one strike, however often committed.
fn pause(
    state: &State,
    entry: &Entry,
    rules: &TitleRules,
    now: Timestamp,
    block: u64,
) -> Option<Pause> {
    let earlier = state.strikes(&entry.commitment.hotkey);
    let pauses = !earlier.contains(entry.digest()) && earlier.len() + 1 >= rules.pause_from_strike;
    pauses.then(|| Pause {
        until: after(now, rules.pause_s),
        until_block: block.saturating_add(u64::from(rules.pause_s) / BLOCK_S.unsigned_abs()),
    })
}
