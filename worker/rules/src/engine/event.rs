//! The facts that the store keeps of the engine track.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::{
    Commitment, CopyFindings, EntryId, InheritedLines, Measurement, ParentRun, Part, Screened,
};
use super::state::{Pause, TrackSetup};
use crate::common::{Code, Coldkey, ImageRef, Reason, SeedBlock};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// All results, the title and the former places go. Entries, reviews and strikes stay.
    #[serde(rename = "basis_set")]
    SetupChanged(TrackSetup),
    /// The setup stays, and gets the hash that leaves out the order of its models.
    SetupRehashed(String),
    /// The owner lets the track with this [`super::Track::confirmation`] end the title.
    ChangeConfirmed(String),
    Committed {
        entry: EntryId,
        commitment: Commitment,
        made: Timestamp,
        /// The block of the snapshot that first had it. Version 0.1 and an import do not say.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seen_block: Option<u64>,
    },
    /// From upstream's files.
    Inherited {
        entry: EntryId,
        is_owner: bool,
    },
    /// From upstream's files too.
    LinesInherited {
        entry: EntryId,
        lines: InheritedLines,
    },
    /// The hotkey commits the digest once more, or under another UID or name.
    Recommitted {
        entry: EntryId,
        uid: u16,
        coldkey: Coldkey,
        image: ImageRef,
    },
    Left {
        entry: EntryId,
        /// Whether this can be undone, in case the snapshot is wrong. It is false only in the events of
        /// version 0.1 and of an import.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        may_return: bool,
    },
    /// The commitment was written again in this block, with the same digest.
    Rewritten {
        entry: EntryId,
        block: u64,
    },
    /// Its departure or rejection, or the loss of its title, is undone.
    Reinstated {
        entry: EntryId,
    },
    OverLimit {
        entry: EntryId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
    },
    Screened {
        entry: EntryId,
        facts: Screened,
    },
    /// By the screen.
    Refused {
        entry: EntryId,
        reason: String,
    },
    NotOwner {
        entry: EntryId,
        reason: String,
    },
    #[serde(rename = "traced")]
    CopiesChecked {
        entry: EntryId,
        #[serde(rename = "lineage")]
        copies: CopyFindings,
    },
    Reviewed {
        entry: EntryId,
    },
    Unrelated {
        entry: EntryId,
        origins: Vec<EntryId>,
    },
    Rejected {
        entry: EntryId,
        reason: String,
    },
    Struck {
        entry: EntryId,
        reason: String,
        pause: Option<Pause>,
    },
    /// For an unknown cause. Its session, if it has one, is dropped.
    Failed {
        entry: EntryId,
        reason: String,
        retry_at: Timestamp,
    },
    /// The champion's image cannot be screened, which keeps it from its sessions.
    Missed {
        entry: EntryId,
    },
    Held {
        entry: EntryId,
    },
    /// The champion is no bar until it gets its tries back.
    SetAside {
        entry: EntryId,
    },
    Released {
        entry: EntryId,
    },
    /// It costs the entry nothing.
    #[serde(rename = "voided")]
    HostFailed {
        entry: EntryId,
        retry_at: Timestamp,
    },
    /// `daily` is its time on the schedule.
    BatchOpened {
        batch: u32,
        daily: Option<Timestamp>,
        /// Version 0.1 seeded a batch with the latest block.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        block_hash: Option<String>,
        members: Vec<EntryId>,
    },
    /// The block that is to seed the open batch.
    SeedNamed(SeedBlock),
    /// That block's hash.
    Seeded(String),
    BatchClosed,
    SessionOpened {
        session: u32,
        entry: EntryId,
    },
    /// Of the parent that is being measured, or else of the session's entry.
    PartMeasured(Part),
    GateFailed {
        reason: String,
    },
    ParentBegun {
        parent: EntryId,
    },
    ParentEnded(ParentRun),
    SessionClosed {
        entry: EntryId,
        measurement: Measurement,
    },
    /// Without a verdict, at no cost.
    SessionDropped {
        entry: EntryId,
    },
    Invalid {
        entry: EntryId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
    },
    Contending {
        entry: EntryId,
    },
    Confirmed {
        entry: EntryId,
        slot: Timestamp,
    },
    /// It is no longer a challenger.
    Dropped {
        entry: EntryId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
    },
    /// The champion before it is dethroned.
    Crowned {
        entry: EntryId,
        score: f64,
        slot: Timestamp,
        block: u64,
    },
    /// The event after it says why.
    Vacated {
        entry: EntryId,
        block: u64,
    },
    /// By a correction, as are the next three.
    SessionVoided {
        entry: EntryId,
        session: u32,
    },
    /// Its sessions and failures are dropped.
    Requeued {
        entry: EntryId,
    },
    StrikeLifted {
        entry: EntryId,
        ends_pause: bool,
    },
    /// The latest crowning is undone, and no challenger is pending.
    SlotReopened,
}

impl Event {
    pub(crate) fn invalid(entry: EntryId, reason: Reason) -> Self {
        Self::Invalid {
            entry,
            reason: reason.text,
            code: Some(reason.code),
        }
    }

    pub(crate) fn dropped(entry: EntryId, reason: Reason) -> Self {
        Self::Dropped {
            entry,
            reason: reason.text,
            code: Some(reason.code),
        }
    }

    /// The same event with each text for people left empty.
    pub(crate) fn without_wording(mut self) -> Self {
        match &mut self {
            Self::OverLimit { reason, .. }
            | Self::Refused { reason, .. }
            | Self::NotOwner { reason, .. }
            | Self::Rejected { reason, .. }
            | Self::Struck { reason, .. }
            | Self::Failed { reason, .. }
            | Self::GateFailed { reason }
            | Self::Invalid { reason, .. }
            | Self::Dropped { reason, .. } => reason.clear(),
            Self::Screened { facts, .. } => {
                facts.notes.warnings.fill(String::new());
                facts.notes.review.fill(String::new());
                facts.notes.title_bars.fill(String::new());
            }
            Self::CopiesChecked { copies, .. } => copies.defect.as_mut_slice().fill(String::new()),
            Self::SessionClosed { measurement, .. } => {
                measurement.reason.as_mut_slice().fill(String::new())
            }
            Self::SetupChanged(_)
            | Self::SetupRehashed(_)
            | Self::Committed { .. }
            | Self::Inherited { .. }
            | Self::Recommitted { .. }
            | Self::Left { .. }
            | Self::ChangeConfirmed(_)
            | Self::LinesInherited { .. }
            | Self::Rewritten { .. }
            | Self::Reinstated { .. }
            | Self::Reviewed { .. }
            | Self::Unrelated { .. }
            | Self::Missed { .. }
            | Self::Held { .. }
            | Self::SetAside { .. }
            | Self::Released { .. }
            | Self::HostFailed { .. }
            | Self::BatchOpened { .. }
            | Self::SeedNamed(_)
            | Self::Seeded(_)
            | Self::BatchClosed
            | Self::SessionOpened { .. }
            | Self::PartMeasured(_)
            | Self::ParentBegun { .. }
            | Self::ParentEnded(_)
            | Self::SessionDropped { .. }
            | Self::Contending { .. }
            | Self::Confirmed { .. }
            | Self::Crowned { .. }
            | Self::Vacated { .. }
            | Self::SessionVoided { .. }
            | Self::Requeued { .. }
            | Self::StrikeLifted { .. }
            | Self::SlotReopened => {}
        }
        self
    }

    pub(crate) fn without_code(mut self) -> Self {
        if let Self::OverLimit { code, .. }
        | Self::Invalid { code, .. }
        | Self::Dropped { code, .. } = &mut self
        {
            *code = None;
        }
        self
    }
}
