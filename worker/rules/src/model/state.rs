//! The model track as the events have left it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::Timestamp;
use reax_protocol::fingerprint::Hashes;

use super::draw::{DrawKind, OpenDraw, Round, SealedDraw};
use super::entry::{Entry, Stage};
use super::ids::{DrawNumber, EntryId};
use super::index::Index;
use crate::common::{Coldkey, Hotkey};

pub(crate) const BUDGET_WINDOW_S: u32 = 3600;

/// How far back [`State::spent_draws`] goes.
pub const PACE_WINDOW_S: u32 = 7 * 86_400;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Change it only through [`crate::State::apply`].
    pub entries: BTreeMap<EntryId, Entry>,
    pub(crate) index: Index,
    pub title: Option<Title>,
    /// Dethroned champions, the most recent last.
    pub former_titles: Vec<Title>,
    /// Each slot that crowned anyone, oldest first, and whom.
    pub crownings: Vec<(Timestamp, Vec<EntryId>)>,
    pub draws_opened: u32,
    pub open_draw: Option<OpenDraw>,
    /// The draws of version 0.1 have no seal.
    pub sealed_draws: BTreeMap<DrawNumber, SealedDraw>,
    /// The latest slot at which a round was played or an entry crowned, and its rounds.
    pub latest_slot: Option<(Timestamp, Vec<Round>)>,
    /// The slot that a correction last reopened, and when.
    pub reopened: Option<(Timestamp, Timestamp)>,
    /// The rounds of each slot that a correction has reopened.
    pub undone_rounds: BTreeSet<DrawNumber>,
    /// When each recent draw that used up items opened.
    pub spent_draws: Vec<Timestamp>,
    /// The draws that may still count against the budget: when each opened, and its model runs.
    pub recent_runs: Vec<(Timestamp, usize)>,
    /// When new entries last had a screening, and a first draw.
    pub last_cycle: BTreeMap<DrawKind, Timestamp>,
    /// Each pool version that the owner has activated, and its start, in order.
    pub pool_versions: Vec<(Timestamp, String)>,
    /// Each entry whose departure or rejection can still be undone.
    pub(crate) ended: BTreeMap<EntryId, Ended>,
    /// Those of `ended` that are rejected, and were committed in the latest snapshot.
    pub(crate) rejected_on_chain: BTreeSet<EntryId>,
    pub(crate) kept_attempts: BTreeMap<EntryId, KeptAttempt>,
}

/// What an entry had before it left or was rejected.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Ended {
    pub stage: Stage,
    /// The sitting or former title that it had a part in.
    pub title: Option<Title>,
}

/// An attempt that an entry loses through no fault of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeptAttempt {
    /// [`Stage::Confirmed`] if it has missed that slot. Otherwise a co-champion has left.
    pub stage: Stage,
    /// Places in the entry's results.
    pub results: Range<usize>,
    pub passed: Option<Timestamp>,
    pub restarted: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Title {
    /// Those of a sitting title that have left are no longer here.
    pub holders: Vec<EntryId>,
    /// All who were crowned. Each holder's part stays one of this many.
    pub members: Vec<EntryId>,
    pub slot: Timestamp,
    pub crowned: Timestamp,
    pub dethroned: Option<Timestamp>,
    /// The slot at which it was dethroned.
    pub lost_slot: Option<Timestamp>,
    /// When its former-champion place ends, if it has a term.
    pub expires: Option<Timestamp>,
}

impl State {
    pub fn holders(&self) -> &[EntryId] {
        self.title.as_ref().map_or(&[], |title| &title.holders)
    }

    /// The holders that a challenger must beat.
    pub fn bars(&self) -> Vec<EntryId> {
        let bars = self
            .active(self.holders())
            .filter(|holder| !holder.is_set_aside);
        bars.map(|holder| holder.id).collect()
    }

    /// Those of `ids` that are still open or hold the title.
    pub fn active<'a>(&'a self, ids: &[EntryId]) -> impl Iterator<Item = &'a Entry> {
        let entries = ids.iter().filter_map(|id| self.entries.get(id));
        entries.filter(|entry| entry.stage.is_active())
    }

    pub fn parents<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        entry
            .copies
            .parents
            .iter()
            .filter_map(|id| self.entries.get(id))
    }

    /// While one of them is a bar, no draw is made and nobody is crowned.
    pub fn unfetched_holders(&self) -> impl Iterator<Item = &Entry> {
        self.active(self.holders())
            .filter(|holder| holder.package.is_none())
    }

    pub fn next_draw(&self) -> DrawNumber {
        DrawNumber(self.draws_opened + 1)
    }

    /// The rounds that `slot` has had.
    pub fn rounds(&self, slot: Timestamp) -> &[Round] {
        match &self.latest_slot {
            Some((latest, rounds)) if *latest == slot => rounds,
            _ => &[],
        }
    }

    /// Whether the entry was confirmed for this slot, and can have that evidence back.
    pub(crate) fn has_missed(&self, entry: &Entry, slot: Timestamp) -> bool {
        self.kept_attempt(entry)
            .is_some_and(|kept| kept.stage == Stage::Confirmed { slot })
    }

    /// `None` once the entry has left, is rejected or has won a title.
    pub(crate) fn kept_attempt(&self, entry: &Entry) -> Option<&KeptAttempt> {
        let can_go_on = entry.stage.is_open() || matches!(entry.stage, Stage::NotBetter { .. });
        self.kept_attempts.get(&entry.id).filter(|_| can_go_on)
    }

    /// The time from which a slot's rounds may be played.
    pub(crate) fn begun(&self, slot: Timestamp) -> Timestamp {
        self.reopened
            .filter(|(reopened, _)| *reopened == slot)
            .map_or(slot, |(_, at)| at)
    }
}

/// Each gives its entries oldest first.
impl State {
    pub fn all_active(&self) -> impl Iterator<Item = &Entry> {
        self.pick(Some(&self.index.active))
    }

    pub(crate) fn pruned_after_pass(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.pick(Some(&self.index.pruned_after_pass))
    }

    pub(crate) fn lacking_fingerprints(&self) -> impl Iterator<Item = &Entry> {
        self.pick(Some(&self.index.lacking_fingerprints))
    }

    pub(crate) fn of_hotkey(&self, hotkey: &Hotkey) -> impl DoubleEndedIterator<Item = &Entry> {
        self.pick(self.index.by_hotkey.get(hotkey))
    }

    pub(crate) fn of_coldkey(&self, coldkey: &Coldkey) -> impl Iterator<Item = &Entry> {
        self.pick(self.index.by_coldkey.get(coldkey))
    }

    /// Those that have, or once had, one of these hashes.
    pub(crate) fn sharing(&self, hashes: &Hashes) -> Vec<&Entry> {
        let ids = self.index.sharing(hashes);
        ids.iter().filter_map(|id| self.entries.get(id)).collect()
    }

    fn pick<'a>(
        &'a self,
        ids: Option<&'a BTreeSet<EntryId>>,
    ) -> impl DoubleEndedIterator<Item = &'a Entry> {
        ids.into_iter()
            .flatten()
            .filter_map(|id| self.entries.get(id))
    }
}
