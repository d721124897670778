//! Remembers which jobs have failed, so that each is tried only once in a cycle.

use std::collections::{BTreeMap, BTreeSet};

use super::blocked::{Blocked, Scope};
use super::running::Job;

#[derive(Default)]
pub struct Abstentions {
    of_this_cycle: BTreeMap<Job, Blocked>,
    /// They stop nothing, but are still told while their jobs are tried again.
    of_last_cycle: BTreeMap<Job, Blocked>,
    /// The cards' checks that have not passed since they last failed.
    failed_checks: BTreeSet<Job>,
}

impl Abstentions {
    /// A failure is still told while its job's next try runs, however long that takes.
    pub fn begin_cycle(&mut self, is_running: impl Fn(&Job) -> bool) {
        self.of_last_cycle.retain(|job, _| is_running(job));
        self.of_last_cycle.append(&mut self.of_this_cycle);
    }

    /// For when no job runs: what has not failed again is over.
    pub fn forget_last_cycle(&mut self) {
        self.of_last_cycle.clear();
    }

    /// `None` if the job has succeeded.
    pub fn note(&mut self, job: Job, failure: Option<Blocked>) {
        self.of_last_cycle.remove(&job);
        self.failed_checks.remove(&job);
        if let Some(blocked) = failure {
            if let Job::Check(_) = job {
                self.failed_checks.insert(job.clone());
            }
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
        !self.failed_checks.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &Blocked> {
        self.of_this_cycle
            .values()
            .chain(self.of_last_cycle.values())
    }
}

#[cfg(test)]
mod tests {
    use reax_jobs::model::CardIndex;

    use super::*;

    #[test]
    fn a_failure_is_told_for_as_long_as_its_next_try_runs_and_a_failed_check_until_one_passes() {
        let check = Job::Check(CardIndex(0));
        let blocked = Blocked {
            scope: Scope::Task,
            reason: "it hangs".into(),
        };
        let mut abstentions = Abstentions::default();
        abstentions.note(check.clone(), Some(blocked));
        for _ in 0..3 {
            abstentions.begin_cycle(|job| *job == check);
            assert!(abstentions.all().count() == 1 && abstentions.allow(&check));
        }
        abstentions.begin_cycle(|_| false);
        assert!(abstentions.all().count() == 0 && abstentions.has_failed_check());
        abstentions.note(check, None);
        assert!(!abstentions.has_failed_check());
    }
}
