//! Folds the events that give an entry back what it has lost, and keeps what they need.

use jiff::Timestamp;

use super::entry::{Entry, Stage};
use super::ids::EntryId;
use super::state::{Ended, KeptAttempt, State, Title};

impl State {
    /// Whether the entry has left, and is reinstated if its commitment turns out to be unchanged.
    pub(crate) fn can_return(&self, entry: &Entry) -> bool {
        entry.stage == Stage::Withdrawn && self.ended.contains_key(&entry.id)
    }

    /// Whether it held a title or a former place when it left or was rejected.
    pub(crate) fn had_title(&self, id: EntryId) -> bool {
        let ended = self.ended.get(&id);
        ended.is_some_and(|ended| ended.title.is_some())
    }

    pub(super) fn set_rejected_on_chain(&mut self, id: EntryId, is_committed: bool) {
        match is_committed {
            true => self.rejected_on_chain.insert(id),
            false => self.rejected_on_chain.remove(&id),
        };
    }

    /// Returns whether the entry has anything to lose.
    pub(super) fn remember_before_end(&mut self, id: EntryId) -> bool {
        let stage = self.entries.get(&id).map(|entry| entry.stage.clone());
        let Some(stage) =
            stage.filter(|stage| stage.is_active() || *stage == Stage::FormerChampion)
        else {
            return false;
        };
        let mut titles = self.title.iter().chain(&self.former_titles);
        let title = titles.find(|title| title.holders.contains(&id)).cloned();
        self.ended.insert(id, Ended { stage, title });
        true
    }

    pub(super) fn reinstate(&mut self, id: EntryId) {
        let Some(Ended { stage, title }) = self.ended.remove(&id) else {
            return;
        };
        self.update(id, |entry| {
            entry.copy_of = None;
            entry.pruned_after_pass = None;
        });
        match title {
            Some(title) => self.give_back(id, title),
            None => self.enter(id, stage),
        }
    }

    /// If another has been crowned since, the entry gets a former champion's place.
    fn give_back(&mut self, id: EntryId, lost: Title) {
        let next_slot = self.crownings_after(lost.slot).next().map(|next| next.0);
        self.enter(
            id,
            next_slot.map_or(Stage::Champion, |_| Stage::FormerChampion),
        );
        let is_own = |title: &Title| title.members.contains(&id);
        if !self.title.iter().chain(&self.former_titles).any(is_own) {
            self.put_back(lost, next_slot);
        }
        let mut titles = self.title.iter_mut().chain(&mut self.former_titles);
        if let Some(title) = titles.find(|title| is_own(title)) {
            let holds = |member: &EntryId| *member == id || title.holders.contains(member);
            title.holders = title.members.iter().copied().filter(holds).collect();
        }
    }

    /// For a title that was given up by all its holders.
    fn put_back(&mut self, lost: Title, lost_slot: Option<Timestamp>) {
        let mut titles = self.title.iter().chain(&self.former_titles);
        let next = titles.find(|title| Some(title.slot) == lost_slot);
        let title = Title {
            holders: Vec::new(),
            dethroned: next.map(|next| next.crowned).or(lost_slot),
            lost_slot,
            ..lost
        };
        if lost_slot.is_some() {
            let place = self
                .former_titles
                .partition_point(|other| other.slot < title.slot);
            self.former_titles.insert(place, title);
        } else {
            self.title = Some(title);
        }
    }

    pub(super) fn crownings_after(
        &self,
        slot: Timestamp,
    ) -> impl Iterator<Item = &(Timestamp, Vec<EntryId>)> {
        self.crownings
            .iter()
            .filter(move |(later, _)| *later > slot)
    }

    pub(super) fn keep_attempt(&mut self, id: EntryId) {
        if let Some(entry) = self.entries.get(&id) {
            let kept = KeptAttempt {
                stage: entry.stage.clone(),
                results: entry.dropped_results..entry.results.len(),
                passed: entry.passed,
                restarted: entry.restarted,
            };
            self.kept_attempts.insert(id, kept);
        }
    }

    pub(super) fn miss_slot(&mut self, id: EntryId, slot: Timestamp) {
        self.keep_attempt(id);
        self.update(id, |entry| entry.is_review_overdue = entry.hold.is_some());
        self.latest_slot = Some((slot, self.rounds(slot).to_vec()));
    }

    pub(super) fn restore_attempt(&mut self, id: EntryId) {
        let Some(kept) = self.kept_attempts.remove(&id) else {
            return;
        };
        self.update(id, |entry| {
            // The current attempt is always the last of the results.
            if let Some(from_kept) = entry.results.get_mut(kept.results.start..) {
                from_kept.rotate_left(kept.results.len().min(from_kept.len()));
            }
            entry.dropped_results = entry.results.len().saturating_sub(kept.results.len());
            entry.passed = kept.passed;
            entry.restarted = kept.restarted;
            entry.is_review_overdue = false;
            entry.slot = match kept.stage {
                Stage::Confirmed { slot } => Some(slot),
                _ => None,
            };
        });
        self.enter(id, kept.stage);
    }
}
