//! One model entry, as the events have left it.

use jiff::{SignedDuration, Timestamp};
use sealed_pools::Evaluation;
use serde::{Deserialize, Serialize};

use super::draw::{DrawKind, DrawResult};
use super::hashes::{FingerprintHashes, NearestBase};
use super::ids::{DrawNumber, EntryId};
use super::inherited::Inherited;
use crate::common::{Code, Coldkey, Fault, Hotkey, ModelRef};

/// A model that a registered hotkey commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commitment {
    pub uid: u16,
    pub hotkey: Hotkey,
    pub coldkey: Coldkey,
    pub model: ModelRef,
    /// The block in which it was made, which orders the queue.
    pub block: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: EntryId,
    pub commitment: Commitment,
    /// The time of the commitment's block.
    pub made: Timestamp,
    /// The block in which the commitment was last written, as by an edit of its inference field.
    pub written_block: u64,
    /// The block of the snapshot that first had the commitment, where that is known.
    pub seen_block: Option<u64>,
    /// By this worker.
    pub first_seen: Timestamp,
    /// Until when its hotkey cannot be pruned, where the snapshot says.
    pub immune_until: Option<Timestamp>,
    pub stage: Stage,
    pub package: Option<Admitted>,
    pub inherited: Option<Box<Inherited>>,
    pub wait: Option<Wait>,
    /// When it was first delayed since it last went on, and when last. It counts only beside a `wait`.
    pub delayed: Option<Delayed>,
    /// For how long it has waited through the host's fault.
    pub excused: SignedDuration,
    /// Whether it holds the title, but cannot be run and is therefore no bar.
    pub is_set_aside: bool,
    pub hold: Option<Hold>,
    /// The owner's flag on an entry that is held for failures too. It needs a clearing of its own.
    pub next_hold: Option<Hold>,
    /// Whether a slot has waited in vain for its review. No other slot waits for that review.
    pub is_review_overdue: bool,
    pub copies: CopyFindings,
    /// The entry that owns its hashes.
    pub copy_of: Option<EntryId>,
    /// Whether a parent's or a near holder's bar was the reason when it was last found not better.
    pub lost_to_link: bool,
    pub results: Vec<DrawResult>,
    /// Taken out of `results` by a correction.
    pub voided: Vec<DrawResult>,
    /// How many of `results` belong to attempts that were dropped.
    pub dropped_results: usize,
    /// Each run's fault, oldest first; `None` for a run that answered. Host faults are not here.
    pub runs: Vec<Option<Fault>>,
    /// When the current attempt passed its first stage.
    pub passed: Option<Timestamp>,
    /// The slot for which the current attempt was confirmed.
    pub slot: Option<Timestamp>,
    /// When it was last sent back to the queue.
    pub restarted: Option<Timestamp>,
    /// When it was pruned with a passed first stage, for as long as a successor may take that over.
    pub pruned_after_pass: Option<Timestamp>,
    /// Whether it was refused for its coldkey's limits.
    pub over_limit: bool,
    /// The code of its rejection, for as long as it is rejected.
    pub rejected_for: Option<Code>,
    /// Whether the commitment is not of a loadable model, which costs its coldkey keep-alives.
    pub not_a_model: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Queued,
    CloseCall,
    PendingConfirm { due: Timestamp },
    Confirmed { slot: Timestamp },
    Champion,
    FormerChampion,
    NotBetter { reason: String },
    Rejected { reason: String },
    Withdrawn,
}

impl Stage {
    /// Whether the entry is still trying for the title.
    pub fn is_open(&self) -> bool {
        match self {
            Self::Queued | Self::CloseCall => true,
            Self::PendingConfirm { .. } | Self::Confirmed { .. } => true,
            Self::Champion | Self::FormerChampion | Self::Withdrawn => false,
            Self::NotBetter { .. } | Self::Rejected { .. } => false,
        }
    }

    /// Whether the entry is open or holds the title.
    pub fn is_active(&self) -> bool {
        self.is_open() || *self == Self::Champion
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Departure {
    Pruned,
    Changed,
}

/// What admission found. The digests bind later runs to the files that were checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Admitted {
    pub architecture: String,
    pub parameters: u64,
    pub digest: String,
    pub base: ModelRef,
    pub base_digest: String,
    /// `None` for a made-up model, which has no weights.
    #[serde(rename = "marks")]
    pub fingerprint: Option<Box<FingerprintHashes>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub until: Timestamp,
    pub reason: WaitReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delayed {
    pub first: Timestamp,
    pub last: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    Repo,
    Base(String),
    TitleHolder,
    Fault(Fault),
}

/// What an entry owes to earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyFindings {
    /// The entries that it derives from.
    pub parents: Vec<EntryId>,
    /// All that it may derive from. One that it meets on a draw becomes a parent.
    pub linked: Vec<EntryId>,
    /// The entries that it is very close to. It matters for those that hold the title.
    pub near: Vec<EntryId>,
    /// What the owner should look at, with the evidence.
    #[serde(rename = "oddities")]
    pub flags: Vec<String>,
    /// The links that only the owner can decide, the closest first. They raise no bar by themselves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disputes: Vec<Dispute>,
}

/// The entry derives from `earlier`, unless both start from a public model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispute {
    pub earlier: EntryId,
    /// Whether it would be very close to that entry.
    pub is_near: bool,
}

impl CopyFindings {
    pub fn disputes_with(&self, earlier: EntryId) -> bool {
        self.disputes
            .iter()
            .any(|dispute| dispute.earlier == earlier)
    }

    /// The entries that it derives from, or may. One can come more than once.
    pub fn links(&self) -> impl Iterator<Item = EntryId> {
        let disputed = self.disputes.iter().map(|dispute| dispute.earlier);
        let linked = self.parents.iter().chain(&self.linked).copied();
        linked.chain(disputed)
    }

    /// Nothing that was found is dropped here. Only a new known base lifts a finding.
    pub(crate) fn with(&self, found: &Self) -> Self {
        fn joined<T: Clone + PartialEq>(old: &[T], new: &[T]) -> Vec<T> {
            old.iter()
                .chain(new.iter().filter(|found| !old.contains(found)))
                .cloned()
                .collect()
        }
        Self {
            parents: joined(&self.parents, &found.parents),
            linked: joined(&self.linked, &found.linked),
            near: joined(&self.near, &found.near),
            flags: joined(&self.flags, &found.flags),
            disputes: joined(&self.disputes, &found.disputes),
        }
    }
}

/// Why an entry waits for the owner. It plays no slot meanwhile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// It gets no draw at all.
    Failures,
    /// It still gets its first stage and its confirmation.
    Flagged(String),
}

impl Entry {
    pub(crate) fn new(
        id: EntryId,
        commitment: Commitment,
        made: Timestamp,
        now: Timestamp,
    ) -> Self {
        Self {
            id,
            written_block: commitment.block,
            seen_block: None,
            commitment,
            made,
            first_seen: now,
            immune_until: None,
            stage: Stage::Queued,
            package: None,
            inherited: None,
            wait: None,
            delayed: None,
            excused: SignedDuration::ZERO,
            is_set_aside: false,
            hold: None,
            next_hold: None,
            is_review_overdue: false,
            copies: CopyFindings::default(),
            copy_of: None,
            lost_to_link: false,
            results: Vec::new(),
            voided: Vec::new(),
            slot: None,
            dropped_results: 0,
            runs: Vec::new(),
            passed: None,
            restarted: None,
            pruned_after_pass: None,
            over_limit: false,
            rejected_for: None,
            not_a_model: false,
        }
    }

    /// Whether it is rejected for its failed runs.
    pub fn is_struck_out(&self) -> bool {
        self.rejected_for == Some(Code::StruckOut)
    }

    /// The results of the current attempt at the title.
    pub fn attempt(&self) -> &[DrawResult] {
        self.results.get(self.dropped_results..).unwrap_or_default()
    }

    /// The attempt's results as a challenger, which are pooled.
    pub fn evidence(&self) -> impl Iterator<Item = &DrawResult> {
        let counts = |result: &&DrawResult| {
            result.kind != DrawKind::Screening && result.measured.over_base.is_some()
        };
        self.attempt().iter().filter(counts)
    }

    pub fn first_draw(&self) -> Option<&DrawResult> {
        self.evidence().next()
    }

    /// Whether its newest gap check, if it has had one, calls for a look at overlap before any award.
    pub fn gap_flag(&self) -> Option<bool> {
        self.results
            .iter()
            .rev()
            .find_map(|result| result.measured.gap_flag)
    }

    pub fn fingerprint(&self) -> Option<&FingerprintHashes> {
        self.package.as_ref()?.fingerprint.as_deref()
    }

    pub fn set_nearest_base(&mut self, nearest_base: &NearestBase) {
        let package = self.package.as_mut();
        if let Some(fingerprint) = package.and_then(|package| package.fingerprint.as_mut()) {
            fingerprint.nearest_base = nearest_base.clone();
        }
    }

    pub fn was_checked_upstream(&self) -> bool {
        self.inherited
            .as_ref()
            .is_some_and(|inherited| inherited.was_checked)
    }

    /// Whether it was decided upstream, and is only wanted for the copy checks.
    pub(crate) fn lacks_fingerprint(&self) -> bool {
        let can_be_had = self
            .inherited
            .as_ref()
            .is_some_and(|inherited| inherited.was_checked && !inherited.is_lost);
        !self.stage.is_active() && can_be_had && self.package.is_none()
    }

    pub fn awaits_admission(&self) -> bool {
        self.package.is_none() && (self.stage.is_active() || self.lacks_fingerprint())
    }

    /// Earlier commitments first.
    pub fn commitment_order(&self) -> (u64, u16, EntryId) {
        (self.commitment.block, self.commitment.uid, self.id)
    }

    pub(crate) fn add_hold(&mut self, new: Hold) {
        (self.hold, self.next_hold) = match (self.hold.take(), new) {
            (Some(Hold::Failures), flag @ Hold::Flagged(_))
            | (Some(flag @ Hold::Flagged(_)), Hold::Failures) => (Some(Hold::Failures), Some(flag)),
            (_, new) => (Some(new), self.next_hold.take()),
        };
    }

    pub(crate) fn void(&mut self, draw: DrawNumber) {
        if let Some(place) = self.results.iter().position(|result| result.draw == draw) {
            self.dropped_results -= usize::from(place < self.dropped_results);
            self.voided.push(self.results.remove(place));
        }
    }

    /// The earliest kind of draw that the attempt has lost to a correction, and not had again.
    pub(crate) fn lost_draw(&self) -> Option<DrawKind> {
        let counted = |result: &&DrawResult| {
            self.restarted.is_none_or(|restarted| restarted < result.at)
                && result.measured.over_base.is_some()
                && result.kind != DrawKind::Screening
        };
        let lost = self.voided.iter().filter(counted).map(|result| result.kind);
        lost.filter(|&kind| self.evidence().all(|result| result.kind != kind))
            .min()
    }

    /// For how long the host has kept it waiting, up to `now`.
    pub(crate) fn excused_until(&self, now: Timestamp) -> SignedDuration {
        let is_hosts = |wait: &Wait| wait.reason == WaitReason::Fault(Fault::Host);
        let running = self
            .delayed
            .filter(|_| self.wait.as_ref().is_some_and(is_hosts));
        let running = running.map(|delayed| now.duration_since(delayed.last));
        self.excused + running.unwrap_or_default().max(SignedDuration::ZERO)
    }

    pub(crate) fn delay(&mut self, wait: &Wait, at: Timestamp) {
        self.excused = self.excused_until(at);
        let first = self.waiting_since().unwrap_or(at);
        self.delayed = Some(Delayed { first, last: at });
        self.wait = Some(wait.clone());
    }

    pub fn waiting_since(&self) -> Option<Timestamp> {
        self.wait
            .as_ref()
            .and(self.delayed)
            .map(|delayed| delayed.first)
    }

    pub(crate) fn is_ready(&self, now: Timestamp) -> bool {
        self.wait.as_ref().is_none_or(|wait| wait.until <= now)
    }

    /// Whether it has evidence that a later draw will add to.
    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.stage, Stage::CloseCall | Stage::PendingConfirm { .. })
    }

    /// A version that is not on record is the config's.
    pub(crate) fn fits_pool(&self, version: &str, is_activated: bool) -> bool {
        let fits = |own: &str| own == version || (own.is_empty() && !is_activated);
        self.evidence().all(|result| fits(&result.pool_version))
    }

    /// Scores of different evaluations are on different scales, and are never pooled.
    pub(crate) fn fits(&self, evaluation: Evaluation) -> bool {
        self.evidence()
            .all(|result| result.evaluation == evaluation)
    }
}
