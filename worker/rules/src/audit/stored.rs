//! Compares a stored event with the log's form of it, which leaves out the private figures.

use super::record::redact_event;
use crate::event::Event;
use crate::model;

impl Event {
    /// Whether the log would hold this event as `logged`, with or without the scores by area.
    pub fn is_logged_as(&self, logged: &Self) -> bool {
        let matches = |with_areas| {
            let mut public = self.clone();
            redact_event(&mut public, with_areas);
            public == *logged
        };
        self == logged || matches(true) || matches(false)
    }

    /// Takes the figures that the log leaves out from `stored`, if that is of the same entry and draw.
    pub fn take_private_figures(&mut self, stored: &Self) {
        if let Self::Model(model::Event::Scored { entry, result }) = self
            && let Self::Model(model::Event::Scored {
                entry: stored_entry,
                result: stored,
            }) = stored
            && entry == stored_entry
            && result.draw == stored.draw
        {
            let measured = &mut result.measured;
            measured.v4_gap = stored.measured.v4_gap;
            measured.score.non_procedural = stored.measured.score.non_procedural;
            if measured.score.areas.is_empty() {
                measured.score.areas = stored.measured.score.areas.clone();
            }
        }
    }
}
