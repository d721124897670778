//! The engine track as the events have left it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, EntryId, Measurement, ParentRun, Part, Stage};
use crate::common::{Coldkey, Digest, Hotkey, SeedBlock};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// `None` until the first commitment to the live track.
    pub setup: Option<TrackSetup>,
    pub entries: BTreeMap<EntryId, Entry>,
    /// The entries that were on chain in the latest snapshot, so one for each UID at most.
    pub committed: BTreeSet<EntryId>,
    pub(super) by_hotkey: HashMap<Hotkey, Vec<EntryId>>,
    /// An entry is listed under every coldkey that has committed it, though it belongs to one.
    pub(super) by_coldkey: HashMap<Coldkey, BTreeSet<EntryId>>,
    /// Every crowning under this setup, oldest first.
    pub reigns: Vec<Reign>,
    /// The slot whose crowning the owner has undone, until the next crowning.
    pub reopened: Option<Timestamp>,
    /// The latest title that a change of the setup has ended.
    pub(super) dropped_title: Option<DroppedTitle>,
    /// The change of the track that may end the title.
    pub(super) confirmed_change: Option<String>,
    /// Each hotkey's latest pause, which may be over.
    pub pauses: BTreeMap<Hotkey, Pause>,
    pub batch: Option<Batch>,
    pub session: Option<Session>,
    /// The latest batches that have closed, oldest first.
    pub receipts: Vec<Batch>,
    pub batches_opened: u32,
    pub sessions_opened: u32,
    /// The latest daily batch's time on the schedule.
    pub last_daily: Option<Timestamp>,
}

/// What scores are measured against. Scores of two setups cannot be compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackSetup {
    pub track: String,
    /// Of the card and of the models' snapshots, references, weights, load and gates.
    pub hash: String,
    pub since: Timestamp,
    pub block: u64,
}

/// All that it takes to give a title back, should its setup return.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct DroppedTitle {
    pub setup_hash: String,
    pub reign: Reign,
    pub measurements: Vec<Measurement>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reign {
    pub entry: EntryId,
    /// At the crowning. [`Entry::held_score`] differs only after a correction.
    pub score: f64,
    pub slot: Timestamp,
    /// Later than the slot if that was missed.
    pub crowned: Timestamp,
    pub crowned_block: u64,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End {
    pub how: Ending,
    pub at: Timestamp,
    pub block: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Dethroned,
    /// It earns no former place.
    Vacated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    pub until: Timestamp,
    pub until_block: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub number: u32,
    pub is_daily: bool,
    pub opened: Timestamp,
    pub closed: Option<Timestamp>,
    /// It is named before the batch's first run.
    pub seed_block: Option<SeedBlock>,
    /// That block's hash, which goes into the seeds of its sessions.
    pub block_hash: Option<String>,
    /// In the order of their sessions. Confirmations follow them.
    pub members: Vec<EntryId>,
    /// The entry of each session that came to a verdict.
    pub measured: Vec<EntryId>,
    /// Those whose session came to none. They wait for the next batch.
    pub set_aside: Vec<EntryId>,
    pub parent_runs: usize,
}

/// The session under way.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub number: u32,
    pub entry: EntryId,
    pub parts: Vec<Part>,
    /// Why the entry is invalid, once a run has shown that.
    pub invalid: Option<String>,
    /// Whether a model has had its second run.
    pub has_repeated: bool,
    /// The parent that is being measured, and its parts so far.
    pub parent: Option<(EntryId, Vec<Part>)>,
    pub parent_runs: Vec<ParentRun>,
    /// Host faults since the last run that ended.
    pub host_failures: usize,
    /// When its latest run ended.
    pub last_run: Timestamp,
}

impl Reign {
    pub fn dethroned(&self) -> Option<Timestamp> {
        self.end
            .filter(|end| end.how == Ending::Dethroned)
            .map(|end| end.at)
    }
}

impl Session {
    /// Whose image is being measured: its entry's, or a parent's.
    pub fn subject(&self) -> EntryId {
        self.parent
            .as_ref()
            .map_or(self.entry, |(parent, _)| *parent)
    }
}

impl State {
    pub fn committed_entries(&self) -> impl Iterator<Item = &Entry> {
        self.committed.iter().filter_map(|id| self.entries.get(id))
    }

    /// Oldest first.
    pub fn entries_of(&self, hotkey: &Hotkey) -> impl DoubleEndedIterator<Item = &Entry> + use<'_> {
        self.by_hotkey
            .get(hotkey)
            .into_iter()
            .flatten()
            .filter_map(|id| self.entries.get(id))
    }

    /// Oldest first.
    pub(super) fn of_coldkey(&self, coldkey: &Coldkey) -> impl Iterator<Item = &Entry> {
        let ids = self.by_coldkey.get(coldkey).into_iter().flatten();
        ids.filter_map(|id| self.entries.get(id))
            .filter(move |entry| entry.commitment.coldkey == *coldkey)
    }

    /// Each of the hotkey's commitments of this image, oldest first.
    pub fn of_same_image<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        let own = self.entries_of(&entry.commitment.hotkey);
        own.filter(|other| other.digest() == entry.digest())
    }

    /// The hotkey's first commitment of this image, which committing it again does not renew.
    pub fn first_seen<'a>(&'a self, entry: &'a Entry) -> &'a Entry {
        self.of_same_image(entry).next().unwrap_or(entry)
    }

    pub fn session_of(&self, entry: EntryId) -> Option<&Session> {
        let session = self.session.as_ref();
        session.filter(|session| session.entry == entry)
    }

    /// The entry that held the title before this one's latest crowning.
    pub fn predecessor(&self, entry: EntryId) -> Option<&Entry> {
        let place = self.reigns.iter().rposition(|reign| reign.entry == entry)?;
        self.entries.get(&self.reigns[..place].last()?.entry)
    }

    pub fn champion(&self) -> Option<(&Reign, &Entry)> {
        let reign = self.reigns.last().filter(|reign| reign.end.is_none())?;
        Some((reign, self.entries.get(&reign.entry)?))
    }

    /// Dethroned champions, the most recent first, whether or not they qualify for a place.
    pub fn former_champions(&self) -> impl Iterator<Item = (&Reign, &Entry)> {
        let dethroned = self
            .reigns
            .iter()
            .rev()
            .filter(|reign| reign.dethroned().is_some());
        dethroned.filter_map(|reign| Some((reign, self.entries.get(&reign.entry)?)))
    }

    /// Whether a dethroned champion is still committed, has a valid latest result and no copy
    /// strike, and has not been crowned again. A place's term and approval are not looked at.
    pub fn qualifies_for_place(&self, reign: &Reign) -> bool {
        let Some(entry) = self.entries.get(&reign.entry) else {
            return false;
        };
        reign.dethroned().is_some()
            && self.reigns.iter().rfind(|other| other.entry == reign.entry) == Some(reign)
            && self.committed.contains(&entry.id)
            && entry.stage.is_active()
            && entry.measurements.last().is_some_and(Measurement::is_valid)
    }

    /// The confirmed challenger, and its slot.
    pub fn confirmed(&self) -> Option<(&Entry, Timestamp)> {
        self.committed_entries()
            .find_map(|entry| match entry.stage {
                Stage::Confirmed { slot } => Some((entry, slot)),
                _ => None,
            })
    }

    /// The pending challenger: the confirmed one, or else the next to get a confirming session.
    /// [`Entry::passed`] has the time of its first passing session.
    pub fn challenger(&self) -> Option<&Entry> {
        self.confirmed()
            .map(|(entry, _)| entry)
            .or_else(|| self.contenders().next())
    }

    /// Those that wait for a confirming session, the earliest commitment first.
    pub fn contenders(&self) -> impl Iterator<Item = &Entry> {
        self.committed_entries()
            .filter(|entry| matches!(entry.stage, Stage::Contending { .. }))
    }

    /// The hotkey's images that were found to be copies.
    pub fn strikes(&self, hotkey: &Hotkey) -> BTreeSet<&Digest> {
        self.entries_of(hotkey)
            .filter(|entry| entry.is_struck())
            .map(Entry::digest)
            .collect()
    }

    pub fn paused_until(&self, hotkey: &Hotkey, now: Timestamp) -> Option<Timestamp> {
        self.pauses
            .get(hotkey)
            .map(|pause| pause.until)
            .filter(|&until| now < until)
    }
}
