//! Remembers which jobs have failed, so that each is tried only once in a cycle.

use std::collections::BTreeMap;

use super::blocked::{Blocked, Scope};
use super::running::Job;

#[derive(Default)]
pub struct Abstentions {
    of_this_cycle: BTreeMap<Job, Blocked>,
    /// They stop nothing, but are still told while their jobs are tried again.
    of_last_cycle: BTreeMap<Job, Blocked>,
}

impl Abstentions {
    pub fn begin_cycle(&mut self) {
        self.of_last_cycle = std::mem::take(&mut self.of_this_cycle);
    }

    /// For when no job runs: what has not failed again is over.
    pub fn forget_last_cycle(&mut self) {
        self.of_last_cycle.clear();
    }

    /// `None` if the job has succeeded.
    pub fn note(&mut self, job: Job, failure: Option<Blocked>) {
        self.of_last_cycle.remove(&job);
        if let Some(blocked) = failure {
            self.of_this_cycle.insert(job, blocked);
        }
    }

    pub fn allow(&self, job: &Job) -> bool {
        let is_track_stopped = *job == Job::Engine && self.stop(Scope::EngineTrack);
        !(self.of_this_cycle.contains_key(job) || self.stop(Scope::Cycle) || is_track_stopped)
    }

    pub fn stop(&self, scope: Scope) -> bool {
        self.of_this_cycle
            .values()
            .any(|blocked| blocked.scope == scope)
    }

    pub fn has_failed_check(&self) -> bool {
        let mut jobs = self.of_this_cycle.keys().chain(self.of_last_cycle.keys());
        jobs.any(|job| matches!(job, Job::Check(_)))
    }

    pub fn all(&self) -> impl Iterator<Item = &Blocked> {
        self.of_this_cycle
            .values()
            .chain(self.of_last_cycle.values())
    }
}
