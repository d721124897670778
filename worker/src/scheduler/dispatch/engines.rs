//! Starts the engine track's tasks. They share one work folder, so one of them runs at a time.

use reax_rules::Task;
use reax_rules::engine::{self, EntryId};

use super::Dispatcher;
use crate::scheduler::blocked::{Blocked, Cause, Scope};
use crate::scheduler::engine::unconfirmed_track;
use crate::scheduler::engine_markers::take_in_engine_markers;
use crate::scheduler::running::Job;

impl Dispatcher {
    /// Stops the track for this cycle if it must wait for the owner.
    pub(super) fn check_engine_track(&mut self) {
        let context = &self.context;
        let mut checked = unconfirmed_track(context);
        if context.config().engine.enabled {
            checked = take_in_engine_markers(context).and(checked);
        }
        if let Err(cause) = checked {
            let blocked = Blocked::new(Scope::EngineTrack, &cause);
            self.abstentions.note(Job::Engine, Some(blocked));
        }
    }

    /// It waits for nothing else, not even for the track to be on: a leftover engine holds GPU memory.
    pub(super) fn tidy_engines(&mut self) {
        if self.engines.has_needless_task(&self.context) {
            self.running.cancel(|job| *job == Job::Engine);
        }
        if self.is_engine_lane_free()
            && std::mem::take(&mut self.owes_tidying)
            && !self.engines.is_tidy(&self.context)
        {
            let engines = self.engines.clone();
            self.add(Job::TidyEngines, async move |context| {
                engines.tidy(context).await
            });
        }
    }

    /// Any but a timed run, which must wait for its turn.
    pub(super) fn start_engine_task(&mut self, tasks: &[Task]) {
        let first = tasks.iter().find_map(|task| match task {
            Task::Engine(task) => Some(task),
            Task::Model(_) => None,
        });
        if let Some(task) = first.filter(|task| !self.engines.is_timed(task)) {
            self.start_on_engine_track(task);
        }
    }

    pub(super) fn start_on_engine_track(&mut self, task: &engine::Task) -> bool {
        let may_start = self.context.config().engine.enabled
            && self.is_engine_lane_free()
            && self.may_start(&Job::Engine);
        let Some(snapshot) = self.snapshot.clone().filter(|_| may_start) else {
            return false;
        };
        let claim = self.engines.claim(task);
        self.owes_tidying = true;
        self.start(Job::Engine, async move |context| {
            claim.do_task(context, &snapshot).await
        })
    }

    /// The rules say when the entry is tried again, so the rest of the track goes on.
    pub(super) fn note_excused(&mut self, entry: EntryId, reason: String) {
        let uid = self.context.state().engine.entries[&entry].commitment.uid;
        self.note::<()>(
            Job::EngineEntry(entry),
            Err(Cause::EngineEntry { uid, reason }),
        );
    }

    fn is_engine_lane_free(&self) -> bool {
        !self.running.has(&Job::Engine) && !self.running.has(&Job::TidyEngines)
    }
}
