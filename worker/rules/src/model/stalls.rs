//! The entries that others wait for, because they cannot be run.

use jiff::Timestamp;

use super::entry::{Entry, Stage};
use super::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// A holder, which every challenge waits for.
    Holder,
    /// A holder that has failed for so long that nobody waits for it any more.
    SetAside,
    /// A member of a slot that has come.
    SlotMember,
}

impl State {
    pub fn stall_of(&self, entry: &Entry, now: Timestamp) -> Option<Stall> {
        entry.wait.as_ref()?;
        let has_challenger = || self.all_active().any(|other| other.stage.is_open());
        match entry.stage {
            Stage::Champion if entry.is_set_aside => Some(Stall::SetAside),
            Stage::Champion if has_challenger() => Some(Stall::Holder),
            Stage::Confirmed { slot } if slot <= now => Some(Stall::SlotMember),
            _ => None,
        }
    }

    pub fn stalls(&self, now: Timestamp) -> impl Iterator<Item = (&Entry, Stall)> {
        self.all_active()
            .filter_map(move |entry| Some((entry, self.stall_of(entry, now)?)))
    }
}
