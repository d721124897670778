//! What is due on the engine track.

use jiff::Timestamp;

use super::entry::{Entry, EntryId, Stage};
use super::event::Event;
use super::outcome::Run;
use super::settings::{ActiveRules, EngineRules, TitleRules, TrackRules};
use super::state::State;
use super::{batch, session, stalls, standing};

/// `at` is the time of the plan, whose rules hold for the task.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Take the next step that needs only the state: of a session, the standings, a slot or a batch.
    Advance { at: Timestamp },
    /// Say in which earlier entries this one's files first appeared.
    CheckCopies { at: Timestamp, entry: EntryId },
    /// Check the image without running it.
    Screen { at: Timestamp, entry: EntryId },
    /// Name a block that has not been made, to seed the batch.
    NameSeed,
    /// Wait for that block's hash.
    Seed { block: u64 },
    Measure {
        at: Timestamp,
        run: Run,
        limit_s: u32,
    },
}

impl Task {
    /// The longest that it may hold the GPU; `None` if it needs none.
    pub fn gpu_s(&self) -> Option<u32> {
        match self {
            Self::Measure { limit_s, .. } => Some(*limit_s),
            _ => None,
        }
    }
}

/// The two kinds of task that take time. They take turns, so that neither keeps the other waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    Screen,
    Run,
}

impl State {
    /// The work that ends with this event, which has not been applied yet.
    pub(crate) fn work_ended_by(&self, event: &Event) -> Option<Work> {
        match event {
            Event::Screened { .. } | Event::Refused { .. } | Event::NotOwner { .. } => {
                Some(Work::Screen)
            }
            Event::PartMeasured(_) | Event::GateFailed { .. } | Event::ParentEnded(_) => {
                Some(Work::Run)
            }
            Event::Failed { entry, .. } | Event::HostFailed { entry, .. } => {
                Some(self.session_of(*entry).map_or(Work::Screen, |_| Work::Run))
            }
            _ => None,
        }
    }

    /// What the open batch needs before its first run.
    pub(super) fn seeding(&self) -> Option<Task> {
        let batch = self
            .batch
            .as_ref()
            .filter(|batch| batch.block_hash.is_none())?;
        Some(batch.seed_block.map_or(Task::NameSeed, |named| Task::Seed {
            block: named.number(),
        }))
    }

    /// Whether a task that has begun should go on. Nothing else may show an image the holdout.
    pub fn still_needs(&self, task: &Task, rules: &TitleRules) -> bool {
        match task {
            Task::Advance { .. } | Task::CheckCopies { .. } | Task::NameSeed => true,
            Task::Seed { .. } => self.seeding().as_ref() == Some(task),
            Task::Screen { entry, .. } => self.entries[entry].stage.is_active(),
            Task::Measure { run, .. } => self.session.as_ref().is_some_and(|session| {
                session.number == run.session
                    && (session.entry == run.entry
                        || self.may_run_as_parent(&self.entries[&run.entry], rules))
            }),
        }
    }
}

/// A copy check, the next step and a seed come alone, since all else depends on them.
///
/// `step_rules` are those under which that step would be taken.
pub(crate) fn due(
    state: &State,
    rules: &EngineRules,
    step_rules: &TrackRules,
    at: Timestamp,
) -> Vec<Task> {
    let Some(live) = ActiveRules::of(state, rules, at) else {
        return Vec::new();
    };
    let active = || {
        state
            .committed_entries()
            .filter(|entry| entry.stage.is_active())
    };
    if let Some(entry) = active().find(|entry| entry.screened.is_some() && entry.copies.is_none()) {
        return vec![Task::CheckCopies {
            at,
            entry: entry.id,
        }];
    } else if !next_step(state, step_rules, at, 0).is_empty() {
        return vec![Task::Advance { at }];
    }
    let run = session::next_run(state, &live, at);
    if let Some(seeding) = state.seeding().filter(|_| run.is_some()) {
        return vec![seeding];
    }
    let unscreened = active().filter(|entry| entry.screened.is_none() && state.may_try(entry, at));
    // A first try goes before any retry, and retries go round.
    let screen = unscreened.min_by_key(|entry| {
        let is_champion = entry.stage == Stage::Champion;
        (entry.retry_at, !is_champion, entry.place_in_queue())
    });
    let screen = screen.map(|entry| Task::Screen {
        at,
        entry: entry.id,
    });
    let measure = run.map(|run| {
        let limit_s = session::limit_s(&run, live.track);
        Task::Measure { at, run, limit_s }
    });
    screen.into_iter().chain(measure).collect()
}

/// The events of the first step that is due.
pub(super) fn next_step(
    state: &State,
    version: &TrackRules,
    at: Timestamp,
    block: u64,
) -> Vec<Event> {
    let Some(rules) = ActiveRules::of(state, version.engine, at) else {
        return Vec::new();
    };
    standing::vacate(state, &rules, version.starts, block)
        .or_else(|| {
            stalls::set_aside(state, version.set_aside_after_s, at).map(|event| vec![event])
        })
        .or_else(|| standing::step(state, &rules, at, block))
        .or_else(|| session::step(state, &rules, at, block).map(|event| vec![event]))
        .or_else(|| batch::step(state, &rules, at).map(|event| vec![event]))
        .unwrap_or_default()
}

/// The next retry, end of a pause, check, daily batch, slot or version of the rules.
pub(crate) fn next_due(
    state: &State,
    rules: &TitleRules,
    next_version: Option<Timestamp>,
    now: Timestamp,
) -> Option<Timestamp> {
    state.setup.as_ref()?;
    let waits = |entry: &Entry| {
        [
            entry.retry_at,
            state.paused_until(&entry.commitment.hotkey, now),
        ]
    };
    let active = state
        .committed_entries()
        .filter(|entry| entry.stage.is_active());
    let scheduled = [
        Some(rules.next_daily(now)),
        batch::has_work(state, rules, now).then(|| rules.next_check(now)),
        state.confirmed().map(|(_, slot)| slot),
        next_version,
    ];
    let times = active.flat_map(waits).chain(scheduled).flatten();
    times.filter(|&time| time > now).min()
}
