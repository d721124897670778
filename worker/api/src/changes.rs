//! Which entries the events since the last view may have changed.

use std::collections::BTreeSet;

use reax_rules::{Event, engine, model};

/// An event that is not known to be local counts as a change of everything.
#[derive(Default)]
pub struct Changes {
    has_event: bool,
    is_everything: bool,
    models: BTreeSet<model::EntryId>,
    has_engine_event: bool,
}

impl Changes {
    pub fn everything() -> Self {
        Self {
            has_event: true,
            is_everything: true,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.has_event
    }

    pub fn is_everything(&self) -> bool {
        self.is_everything
    }

    pub fn note(&mut self, event: &Event) {
        self.has_event = true;
        match event {
            Event::Model(event) => self.note_model(event),
            Event::Engine(event) => self.note_engine(event),
            _ => self.is_everything = true,
        }
    }

    fn note_model(&mut self, event: &model::Event) {
        use model::Event;
        match event {
            Event::DrawOpened { .. }
            | Event::DrawClosed { .. }
            | Event::AnswersSealed { .. }
            | Event::RoundPlayed { .. } => {}
            Event::Committed { entry, .. }
            | Event::OverLimit { entry, .. }
            | Event::Withdrawn { entry, .. }
            | Event::Rewritten { entry, .. }
            | Event::NotAModel { entry }
            | Event::Admitted { entry, .. }
            | Event::CopiesChecked { entry, .. }
            | Event::Copied { entry, .. }
            | Event::Rejected { entry, .. }
            | Event::Delayed { entry, .. }
            | Event::RunFailed { entry, .. }
            | Event::Held { entry, .. }
            | Event::Cleared { entry }
            | Event::Scored { entry, .. }
            | Event::CloseCall { entry }
            | Event::Passed { entry, .. }
            | Event::Confirmed { entry, .. }
            | Event::NotBetter { entry, .. } => {
                self.models.insert(*entry);
            }
            _ => self.is_everything = true,
        }
    }

    fn note_engine(&mut self, event: &engine::Event) {
        use engine::Event;
        self.has_engine_event = true;
        self.is_everything |= matches!(
            event,
            Event::SetupChanged(_) | Event::Struck { .. } | Event::StrikeLifted { .. }
        );
    }

    pub fn touches_model(&self, id: model::EntryId) -> bool {
        self.is_everything || self.models.contains(&id)
    }

    /// An engine's standing rests on those of others, unless it was refused at once.
    pub(crate) fn touches_engine(&self, entry: &engine::Entry) -> bool {
        let is_refused = matches!(entry.stage, engine::Stage::OverLimit { .. });
        self.is_everything || (self.has_engine_event && !is_refused)
    }
}
