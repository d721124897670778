//! One engine entry, as the events have left it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::image::labels::{Ownership, Parent};
use super::image::notes::Notes;
use super::measurement::score::{Estimate, LogRatios, Verdict};
use crate::common::{Coldkey, Digest, Hotkey, ImageRef};

/// Numbered from 1 in the order of their commitments, so the lower number is the earlier entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub u32);

/// An image that a registered hotkey commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commitment {
    pub uid: u16,
    pub hotkey: Hotkey,
    pub coldkey: Coldkey,
    pub track: String,
    pub image: ImageRef,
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
    /// Each UID under which it has been committed; a child's label may name any.
    pub uids: BTreeSet<u16>,
    pub stage: Stage,
    /// For as long as its departure or rejection can be undone.
    pub stage_before_end: Option<Stage>,
    /// Whether the image's label has been seen to name the hotkey.
    pub is_owner: bool,
    /// Whether it was taken over from upstream's files.
    pub is_inherited: bool,
    pub inherited_lines: InheritedLines,
    pub screened: Option<Screened>,
    /// `None` until its files have been compared with those of earlier entries.
    pub copies: Option<CopyFindings>,
    /// Detected parents that the review has dismissed.
    pub unrelated: Vec<EntryId>,
    /// Its parents when it last began to contend. It waits for none of them again.
    pub passed_parents: BTreeSet<EntryId>,
    pub is_reviewed: bool,
    /// When it was last screened or reviewed. It joins a batch at the next check.
    pub cleared: Timestamp,
    /// Why each try since its latest verdict failed for an unknown cause. Host faults are not here.
    pub failures: Vec<String>,
    /// The sessions that such a failure has ended since its latest valid one.
    pub missed_sessions: usize,
    pub last_missed: Option<Timestamp>,
    pub outage: Option<Outage>,
    /// Whether those failures make it wait for the owner.
    pub is_held: bool,
    /// Whether it has been held for so long that its title is no bar.
    pub is_set_aside: bool,
    /// After a failure it queues behind this entry, the newest at the time.
    pub behind: Option<EntryId>,
    /// `None` unless a try has failed since its screen or its latest verdict.
    pub retry_at: Option<Timestamp>,
    /// Its finished sessions, oldest first.
    pub measurements: Vec<Measurement>,
    /// The time of the session with which it first became a challenger.
    pub passed: Option<Timestamp>,
    /// The number of the last session before its latest crowning.
    pub crowned_after: Option<u32>,
}

/// An entry's host faults since its screen or its latest verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    pub since: Timestamp,
    pub failures: usize,
    /// Whether they have cost it a session in which only a parent was left to run.
    pub has_lost_parent_run: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// It waits for its first measurement.
    Queued,
    /// It has passed the gates, and contends whenever it is over every bar. So does a former
    /// champion.
    Measured,
    /// Over every bar after this many sessions. It needs at least one more.
    Contending {
        sessions: usize,
    },
    /// The pending challenger.
    Confirmed {
        slot: Timestamp,
    },
    Champion,
    /// It failed a check or a gate.
    Invalid {
        reason: String,
    },
    NotOwner {
        reason: String,
    },
    OverLimit {
        reason: String,
    },
    /// By the review.
    Rejected {
        reason: String,
    },
    /// It has a copy strike.
    Copy {
        reason: String,
    },
    /// It left while it was open or held the title.
    Withdrawn,
}

/// What upstream knew of an image's lines: the scores that set its children's, and its own parents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InheritedLines {
    pub best_score: Option<f64>,
    pub lowest_score: Option<f64>,
    /// They stay, whatever the checks find here: a parent's image may no longer be there to compare.
    pub parents: Vec<EntryId>,
}

/// What the checks of an image have found, if it is not refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Screened {
    /// The declared models' names, in the track's order.
    pub declared: Vec<String>,
    pub notes: Notes,
    pub parents: Vec<Parent>,
    pub ownership: Vec<Ownership>,
}

/// Entries of the same owner are not in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyFindings {
    pub declared: Vec<EntryId>,
    /// Each makes a detected parent, and is for the review to judge as a copy.
    pub undeclared: Vec<Reuse>,
    /// A defect of the `parents` label, which allows a measurement but bars the title.
    pub defect: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reuse {
    pub origin: EntryId,
    pub files: usize,
    /// The first few paths, as the miner wrote them.
    pub examples: Vec<String>,
}

/// A session that came to a verdict: valid, no gain or invalid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub session: u32,
    pub at: Timestamp,
    pub block: u64,
    pub verdict: Verdict,
    /// `None` if it is invalid.
    pub estimate: Option<Estimate>,
    /// Why it is invalid.
    pub reason: Option<String>,
    /// The models that passed their gates.
    pub parts: Vec<Part>,
    pub parent_runs: Vec<ParentRun>,
}

/// One model's share of a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub model: String,
    pub weight: f64,
    pub ratios: LogRatios,
    /// Of its latest run.
    pub figures: Figures,
}

/// Published beside a score, under upstream's names. No rule reads them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub throughput: Option<f64>,
    pub ref_throughput: Option<f64>,
    pub latency_p50_s: Option<f64>,
    pub ref_latency_p50_s: Option<f64>,
    pub mean_distance: Option<f64>,
    pub max_distance: Option<f64>,
    pub top_agreement: Option<f64>,
    pub probe_max_distance: Option<f64>,
    pub determinism_max_distance: Option<f64>,
    pub items: usize,
    pub memory_mib: Option<u64>,
}

/// A parent's best image, measured straight after its child.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParentRun {
    pub parent: EntryId,
    /// `None` if it could not be run.
    pub score: Option<f64>,
}

impl Stage {
    /// Whether the entry is still trying for the title.
    pub fn is_open(&self) -> bool {
        *self == Self::Queued || self.is_challenging()
    }

    pub fn is_challenging(&self) -> bool {
        matches!(self, Self::Contending { .. } | Self::Confirmed { .. })
    }

    /// Whether the entry holds the title or may yet win it.
    pub fn is_active(&self) -> bool {
        self.is_open() || matches!(self, Self::Measured | Self::Champion)
    }
}

impl Measurement {
    pub fn score(&self) -> Option<f64> {
        self.estimate.map(|estimate| estimate.score)
    }

    pub fn is_valid(&self) -> bool {
        self.verdict == Verdict::Valid
    }
}

impl Entry {
    pub(super) fn new(id: EntryId, commitment: Commitment, made: Timestamp) -> Self {
        Self {
            id,
            uids: [commitment.uid].into(),
            written_block: commitment.block,
            seen_block: None,
            commitment,
            made,
            stage: Stage::Queued,
            stage_before_end: None,
            is_owner: false,
            is_inherited: false,
            inherited_lines: InheritedLines::default(),
            screened: None,
            copies: None,
            unrelated: Vec::new(),
            passed_parents: BTreeSet::new(),
            is_reviewed: false,
            cleared: made,
            failures: Vec::new(),
            missed_sessions: 0,
            last_missed: None,
            outage: None,
            is_held: false,
            is_set_aside: false,
            behind: None,
            retry_at: None,
            measurements: Vec::new(),
            passed: None,
            crowned_after: None,
        }
    }

    pub fn digest(&self) -> &Digest {
        &self.commitment.image.digest
    }

    pub fn awaits_measurement(&self) -> bool {
        self.stage == Stage::Queued
    }

    /// Whether it has left, and is reinstated if its commitment turns out to be unchanged.
    pub(crate) fn can_return(&self) -> bool {
        self.stage == Stage::Withdrawn && self.stage_before_end.is_some()
    }

    pub fn is_struck(&self) -> bool {
        matches!(self.stage, Stage::Copy { .. })
    }

    pub fn declared(&self) -> &[String] {
        self.screened
            .as_ref()
            .map_or(&[], |screened| &screened.declared)
    }

    /// Undeclared reuse that the review has not dismissed.
    pub fn detected(&self) -> impl Iterator<Item = &Reuse> {
        let undeclared = self.copies.iter().flat_map(|copies| &copies.undeclared);
        undeclared.filter(|reuse| !self.unrelated.contains(&reuse.origin))
    }

    /// Declared, detected and inherited.
    pub fn parents(&self) -> BTreeSet<EntryId> {
        let declared = self
            .copies
            .iter()
            .flat_map(|copies| copies.declared.iter().copied());
        declared
            .chain(self.detected().map(|reuse| reuse.origin))
            .chain(self.inherited_lines.parents.iter().copied())
            .collect()
    }

    pub fn scores(&self) -> impl Iterator<Item = f64> {
        self.measurements.iter().filter_map(Measurement::score)
    }

    pub fn best_score(&self) -> Option<f64> {
        let inherited = self.inherited_lines.best_score;
        self.scores().chain(inherited).reduce(f64::max)
    }

    /// Its lowest valid score ever, under which a run beside a child does not lower its line.
    pub fn lowest_score(&self) -> Option<f64> {
        let scores = [self.lowest_valid_score(), self.inherited_lines.lowest_score];
        scores.into_iter().flatten().reduce(f64::min)
    }

    /// How many of its latest sessions were not valid.
    pub(crate) fn not_valid_in_a_row(&self) -> usize {
        let newest_first = self.measurements.iter().rev();
        newest_first
            .take_while(|measurement| !measurement.is_valid())
            .count()
    }

    /// The lowest of the scores that confirmed it, at which a champion holds the title. If the owner
    /// has voided all of those, it is the lowest of the later ones.
    pub fn held_score(&self) -> Option<f64> {
        let confirming = self.crowned_after.and_then(|last| self.lowest_up_to(last));
        confirming.or_else(|| self.lowest_valid_score())
    }

    pub(super) fn lowest_valid_score(&self) -> Option<f64> {
        self.lowest_up_to(u32::MAX)
    }

    fn lowest_up_to(&self, session: u32) -> Option<f64> {
        let valid = (self.measurements.iter())
            .filter(|measurement| measurement.is_valid() && measurement.session <= session);
        valid.filter_map(Measurement::score).reduce(f64::min)
    }

    /// The geometric mean of its scores.
    pub fn pooled_score(&self) -> Option<f64> {
        let count = self.scores().count();
        (count > 0).then(|| (self.scores().map(f64::ln).sum::<f64>() / count as f64).exp())
    }

    /// Oldest first; after a failure of unknown cause, last.
    pub fn place_in_queue(&self) -> (EntryId, bool, EntryId) {
        (
            self.behind.unwrap_or(self.id),
            self.behind.is_some(),
            self.id,
        )
    }
}
