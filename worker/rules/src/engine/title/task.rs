//! What the worker is asked to do on the engine track, and what it reports back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Competition, Entry, EntryId, Event, Figures, Review, Screened, SharedFiles, Terms};
use super::{Stage, batch, session, standing};
use crate::engine::LogRatios;
use crate::{Rulebook, Rules};

/// An image's layers may take this long to list, on top of their download.
pub(super) const LISTING_S: u32 = 1800;

/// `at` is the time of the plan, whose rules hold for the task.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Take the next step that needs only the state: of a session, the standings, a slot or a batch.
    Advance { at: Timestamp },
    /// Say in which earlier entries this one's files first appeared.
    Trace { at: Timestamp, entry: EntryId },
    /// Check the image without running it.
    Screen {
        at: Timestamp,
        entry: EntryId,
        limit_s: u32,
    },
    Measure {
        at: Timestamp,
        run: Run,
        limit_s: u32,
    },
}

/// One model of one image, beside its reference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Run {
    pub session: u32,
    /// Whose image it is: the session's entry's, or its parent's.
    pub entry: EntryId,
    pub model: String,
    /// Whether the model has had a run in this session, to which this one adds pairs on new items.
    pub is_repeat: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// `at` is the task's. The block is the latest snapshot's.
    Advance {
        at: Timestamp,
        block: u64,
        block_hash: String,
    },
    Traced(EntryId, Vec<SharedFiles>),
    Screened(EntryId, Result<Screened, Failure>),
    /// The ratios are this run's alone, of two pairs or more.
    Measured(Run, Result<(LogRatios, Figures), Failure>),
    Review {
        entry: EntryId,
        review: Review,
        block: u64,
    },
}

/// The texts are published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The miner's fault.
    Invalid(String),
    NotOwner(String),
    Unknown(String),
    Host,
}

impl Task {
    /// The longest that it may hold the GPU; `None` if it needs none. A screen counts, since the
    /// worker starts nothing else meanwhile.
    pub fn gpu_s(&self) -> Option<u32> {
        match self {
            Self::Advance { .. } | Self::Trace { .. } => None,
            Self::Screen { limit_s, .. } | Self::Measure { limit_s, .. } => Some(*limit_s),
        }
    }
}

/// Tracing and the next step come alone, since all else depends on them.
pub(crate) fn due(competition: &Competition, rulebook: &Rulebook, at: Timestamp) -> Vec<Task> {
    let rules = rulebook.at(at);
    let Some(terms) = Terms::of(competition, rules) else {
        return Vec::new();
    };
    let in_play = || {
        competition
            .committed_entries()
            .filter(|entry| entry.stage.is_in_play())
    };
    if let Some(entry) = in_play().find(|it| it.screened.is_some() && it.lineage.is_none()) {
        return vec![Task::Trace {
            at,
            entry: entry.id,
        }];
    } else if !next_step(competition, rulebook, at, 0, "").0.is_empty() {
        return vec![Task::Advance { at }];
    }
    let unscreened = in_play().filter(|it| it.screened.is_none() && competition.may_try(it, at));
    let limit_s = rules.engine.pull_s.saturating_add(LISTING_S);
    let screen = unscreened.min_by_key(|it| (it.stage != Stage::Champion, it.place_in_queue()));
    let screen = screen.map(|entry| Task::Screen {
        at,
        entry: entry.id,
        limit_s,
    });
    let measure = session::next_run(competition, &terms, at).map(|run| {
        let limit_s = session::limit_s(&run, terms.track, rules.engine.pull_s);
        Task::Measure { at, run, limit_s }
    });
    screen.into_iter().chain(measure).collect()
}

/// The events of the first step that is due, and the rules that gave them.
pub(super) fn next_step<'r>(
    competition: &Competition,
    rulebook: &'r Rulebook,
    at: Timestamp,
    block: u64,
    block_hash: &str,
) -> (Vec<Event>, &'r Rules) {
    let slot = competition
        .confirmed()
        .map(|(_, slot)| slot)
        .filter(|&slot| slot <= at);
    let of_slot = slot.map(|slot| rulebook.for_slot(slot));
    let of_slot = of_slot.filter(|rules| Terms::of(competition, rules).is_some());
    let rules = of_slot.unwrap_or(rulebook.at(at));
    let events = Terms::of(competition, rules).and_then(|terms| {
        standing::step(competition, &terms, at, block)
            .or_else(|| session::step(competition, &terms, at, block).map(|event| vec![event]))
            .or_else(|| batch::step(competition, &terms, at, block_hash).map(|event| vec![event]))
    });
    (events.unwrap_or_default(), rules)
}

/// The next retry, end of a pause, check, daily batch, slot or version of the rules.
pub(crate) fn next_due(
    competition: &Competition,
    rulebook: &Rulebook,
    now: Timestamp,
) -> Option<Timestamp> {
    competition.basis.as_ref()?;
    let rules = &rulebook.at(now).engine.title;
    let waits = |entry: &Entry| {
        [
            entry.retry_at,
            competition.paused_until(&entry.commitment.hotkey, now),
        ]
    };
    let in_play = competition
        .committed_entries()
        .filter(|entry| entry.stage.is_in_play());
    let scheduled = [
        Some(rules.next_daily(now)),
        batch::has_work(competition, rules, now).then(|| rules.next_check(now)),
        competition.confirmed().map(|(_, slot)| slot),
    ];
    let versions = rulebook.versions().iter().map(|version| version.starts);
    let times = in_play
        .flat_map(waits)
        .chain(scheduled)
        .flatten()
        .chain(versions);
    times.filter(|&time| time > now).min()
}
