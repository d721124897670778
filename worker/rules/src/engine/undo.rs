//! Folds the event that gives an entry back what it has lost, and keeps what that needs.

use super::entry::{Entry, EntryId, Stage};
use super::state::{DroppedTitle, End, Ending, Reign, State};

impl State {
    /// Whether the entry has lost a title other than to a challenger, and can have it back.
    pub(crate) fn has_lost_title(&self, id: EntryId) -> bool {
        self.vacated_reign(id).is_some() || self.can_restore_dropped_title(id)
    }

    /// Its place in the reigns.
    pub(super) fn vacated_reign(&self, id: EntryId) -> Option<usize> {
        let place = self.reigns.iter().rposition(|reign| reign.entry == id)?;
        let is_vacated = self.reigns.get(place)?.end?.how == Ending::Vacated;
        (is_vacated && self.entries.get(&id)?.held_score().is_some()).then_some(place)
    }

    fn can_restore_dropped_title(&self, id: EntryId) -> bool {
        let both = self.dropped_title.as_ref().zip(self.setup.as_ref());
        both.is_some_and(|(dropped, setup)| {
            dropped.reign.entry == id && dropped.setup_hash == setup.hash && self.reigns.is_empty()
        })
    }

    /// The champion's reign, or the latest one if a missing row or a rejection has ended it.
    pub(super) fn resumable_reign(&self) -> Option<(&Reign, &Entry)> {
        let reign = self.reigns.last()?;
        let entry = self.entries.get(&reign.entry)?;
        let may_be_slip = entry.can_return()
            || matches!(entry.stage, Stage::Rejected { .. } | Stage::Copy { .. });
        let can_resume = may_be_slip && self.vacated_reign(entry.id).is_some();
        (reign.end.is_none() || can_resume).then_some((reign, entry))
    }

    pub(super) fn keep_dropped_title(&mut self) {
        if let Some(((reign, champion), setup)) = self.resumable_reign().zip(self.setup.as_ref()) {
            self.dropped_title = Some(DroppedTitle {
                setup_hash: setup.hash.clone(),
                reign: Reign {
                    end: None,
                    ..reign.clone()
                },
                measurements: champion.measurements.clone(),
            });
        }
    }

    pub(super) fn reinstate(&mut self, id: EntryId) {
        let entry = self.entries.get_mut(&id);
        let before = entry.and_then(|entry| entry.stage_before_end.take());
        let stage = if let Some(place) = self.vacated_reign(id) {
            self.resume_reign(place)
        } else if self.can_restore_dropped_title(id)
            && let Some(dropped) = self.dropped_title.take()
        {
            self.session.take_if(|session| session.entry == id);
            self.update(id, |entry| {
                entry.measurements.splice(..0, dropped.measurements);
            });
            self.reigns.push(dropped.reign);
            Stage::Champion
        } else {
            match before {
                Some(Stage::Confirmed { slot }) if self.is_slot_free(slot) => {
                    Stage::Confirmed { slot }
                }
                // The standings follow from its sessions.
                Some(Stage::Confirmed { .. } | Stage::Champion) => Stage::Measured,
                Some(stage) => stage,
                None => return,
            }
        };
        self.enter(id, stage);
    }

    /// If another has been crowned since, the reign counts as dethroned then.
    fn resume_reign(&mut self, place: usize) -> Stage {
        let end = self.reigns.get(place + 1).map(|next| End {
            how: Ending::Dethroned,
            at: next.crowned,
            block: next.crowned_block,
        });
        if let Some(reign) = self.reigns.get_mut(place) {
            reign.end = end;
        }
        end.map_or(Stage::Champion, |_| Stage::Measured)
    }

    fn is_slot_free(&self, slot: jiff::Timestamp) -> bool {
        self.confirmed().is_none() && self.reigns.last().is_none_or(|reign| reign.slot < slot)
    }
}
