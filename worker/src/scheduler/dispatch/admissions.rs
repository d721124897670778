//! Runs admissions side by side, and commits them between draws, in the order of commitment.

use reax_rules::Task;
use reax_rules::model::{self, EntryId};

use super::Dispatcher;
use crate::scheduler::model::{commit_admission, examine, recheck_entries};
use crate::scheduler::running::Job;

impl Dispatcher {
    fn admissions(&self) -> impl Iterator<Item = EntryId> {
        self.running.jobs().filter_map(|job| match job {
            Job::Admit(id) => Some(*id),
            _ => None,
        })
    }

    pub(super) fn cancel_needless_admissions(&mut self) {
        let state = self.context.state();
        let is_needed = |id: &EntryId| state.model.entries[id].awaits_admission();
        self.running
            .cancel(|job| matches!(job, Job::Admit(id) if !is_needed(id)));
        self.examined.retain(|examined| is_needed(&examined.entry));
    }

    /// Entries that have failed before get only half of the lanes, so that they never keep a new one waiting.
    pub(super) fn start_admissions(&mut self) {
        let cards = self.context.machine.cards.all().count();
        let lanes = self
            .context
            .config()
            .worker
            .admissions
            .get()
            .saturating_mul(cards);
        let state = self.context.state();
        let is_retry = |id: &EntryId| state.model.entries[id].wait.is_some();
        for task in self.context.plan() {
            let Task::Model(model::Task::Admit(id)) = task else {
                continue;
            };
            if self.admissions().count() >= lanes {
                return;
            }
            let lacks_lane =
                is_retry(&id) && self.admissions().filter(is_retry).count() >= lanes.div_ceil(2);
            if !lacks_lane && self.examined.iter().all(|examined| examined.entry != id) {
                let base_failures = self.base_failures.clone();
                self.start(Job::Admit(id), async move |context| {
                    examine(context, &base_failures, id).await
                });
            }
        }
    }

    /// Whether to wait for the admissions that are under way. Entries that come together then share a
    /// draw, and the earlier one is known when the later one is compared.
    pub(super) fn is_gathering(&mut self) -> bool {
        let state = self.context.state();
        let is_open = |id| state.model.entries[&id].stage.is_open();
        if !self.admissions().any(is_open) {
            self.gathering_since = None;
            return false;
        }
        let since = *self.gathering_since.get_or_insert(self.context.clock.now());
        self.is_patient(since)
    }

    /// A new known base may change the bars, so it is waited for.
    pub(super) fn awaits_known_bases(&mut self) -> bool {
        let since = self.running.since(&Job::KnownBases);
        since.is_some_and(|since| self.is_patient(since))
    }

    pub(super) fn commit_admissions(&mut self) {
        // First, so that the wait runs during a draw too.
        let is_gathering = !self.examined.is_empty() && self.is_gathering();
        let is_drawing = self.context.state().model.open_draw.is_some()
            || self.running.jobs().any(|job| matches!(job, Job::Turn(_)));
        if is_drawing || !self.abstentions.allow(&Job::Copies) || self.awaits_known_bases() {
            return;
        }
        let mut examined = match is_gathering {
            true => Vec::new(),
            false => std::mem::take(&mut self.examined),
        };
        if examined.is_empty() && self.running.has(&Job::KnownBases) {
            return;
        }
        examined.sort_by_key(|examined| examined.order);
        let context = &self.context;
        let done = recheck_entries(context).and_then(|()| {
            (examined.iter()).try_for_each(|examined| commit_admission(context, examined))
        });
        self.note(Job::Copies, done.map_err(Into::into));
    }
}
