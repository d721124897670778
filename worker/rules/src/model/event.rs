//! The facts that the store keeps of the model track.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::draw::{DrawResult, Group, Round, SealedDraw};
use super::entry::{Admitted, Commitment, CopyFindings, Departure, Hold, Wait, WaitReason};
use super::hashes::NearestBase;
use super::ids::{DrawNumber, EntryId};
use super::inherited::Inherited;
use crate::common::{Code, Fault, Reason};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Committed {
        entry: EntryId,
        commitment: Commitment,
        made: Timestamp,
        immune_until: Option<Timestamp>,
        /// The block of the snapshot that first had it. Version 0.1 and an import do not say.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seen_block: Option<u64>,
    },
    /// From upstream's files.
    Inherited {
        entry: EntryId,
        inherited: Inherited,
    },
    /// Rejected for its coldkey's limits.
    OverLimit {
        entry: EntryId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
    },
    Withdrawn {
        entry: EntryId,
        how: Departure,
        /// Whether this can be undone, in case the snapshot is wrong. It is false only in the events of
        /// version 0.1 and of an import.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        may_return: bool,
    },
    /// The commitment was written again in this block, with the same model.
    Rewritten {
        entry: EntryId,
        block: u64,
    },
    /// The commitment of a rejected entry has gone, or is back.
    RejectedSeen {
        entry: EntryId,
        is_committed: bool,
    },
    /// Its departure or rejection is undone.
    Reinstated {
        entry: EntryId,
    },
    NotAModel {
        entry: EntryId,
    },
    Admitted {
        entry: EntryId,
        package: Admitted,
    },
    /// The entry takes over the first stage of a pruned one.
    CarriedOver {
        entry: EntryId,
        from: EntryId,
        confirm_after: Timestamp,
    },
    #[serde(rename = "traced")]
    CopiesChecked {
        entry: EntryId,
        #[serde(rename = "lineage")]
        copies: CopyFindings,
    },
    /// The known bases have changed. `copies` is what remains of the entry's findings.
    Rechecked {
        entry: EntryId,
        nearest_base: NearestBase,
        copies: CopyFindings,
    },
    /// Rejected as an exact copy.
    Copied {
        entry: EntryId,
        of: EntryId,
        reason: String,
    },
    Rejected {
        entry: EntryId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
    },
    Delayed {
        entry: EntryId,
        wait: Wait,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
    },
    RunFailed {
        entry: EntryId,
        fault: Fault,
    },
    /// A holder that has failed for long is no bar, until it can be run again.
    SetAside {
        entry: EntryId,
    },
    Held {
        entry: EntryId,
        hold: Hold,
    },
    Cleared {
        entry: EntryId,
    },
    DrawOpened {
        draw: DrawNumber,
        group: Group,
    },
    AnswersSealed {
        draw: DrawNumber,
        sealed: SealedDraw,
    },
    /// `spent` says whether the draw counts as one use of each of its items.
    DrawClosed {
        draw: DrawNumber,
        spent: bool,
        runs: usize,
    },
    Scored {
        entry: EntryId,
        result: DrawResult,
    },
    CloseCall {
        entry: EntryId,
    },
    Passed {
        entry: EntryId,
        confirm_after: Timestamp,
    },
    Confirmed {
        entry: EntryId,
        slot: Timestamp,
    },
    NotBetter {
        entry: EntryId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
    },
    RoundPlayed {
        slot: Timestamp,
        round: Round,
    },
    /// The leader comes first. The holders before them become former champions.
    Crowned {
        slot: Timestamp,
        holders: Vec<EntryId>,
    },
    /// The entry's evidence is dropped and it queues for a new first draw.
    Restarted {
        entry: EntryId,
    },
    /// The same, because a co-champion has left. The evidence is kept in case that is undone.
    HoldersChanged {
        entry: EntryId,
    },
    /// It was confirmed for this slot, which went on without it. The evidence is kept for a correction.
    SlotMissed {
        entry: EntryId,
        slot: Timestamp,
    },
    /// The evidence that was kept counts again, in place of any that came later.
    AttemptRestored {
        entry: EntryId,
    },

    Voided {
        entry: EntryId,
        draw: DrawNumber,
    },
    /// What had ended it is forgotten.
    Requeued {
        entry: EntryId,
    },
    StrikeLifted {
        entry: EntryId,
    },
    /// Its rounds and its crowning are undone.
    SlotReopened {
        slot: Timestamp,
    },
}

impl Event {
    pub(crate) fn not_better(entry: EntryId, reason: Reason) -> Self {
        Self::NotBetter {
            entry,
            reason: reason.text,
            code: Some(reason.code),
        }
    }

    pub(crate) fn rejected(entry: EntryId, reason: Reason) -> Self {
        Self::Rejected {
            entry,
            reason: reason.text,
            code: Some(reason.code),
        }
    }

    /// Whether a turn on the GPU ends with it.
    pub(crate) fn ends_gpu_turn(&self) -> bool {
        matches!(self, Self::DrawClosed { runs: 1.., .. })
    }

    /// The same event with each text for people left empty.
    pub(crate) fn without_wording(mut self) -> Self {
        match &mut self {
            Self::OverLimit { reason, .. }
            | Self::Copied { reason, .. }
            | Self::Rejected { reason, .. }
            | Self::NotBetter { reason, .. } => reason.clear(),
            Self::CopiesChecked { copies, .. } | Self::Rechecked { copies, .. } => {
                copies.flags.fill(String::new())
            }
            Self::Delayed { wait, .. } => match &mut wait.reason {
                WaitReason::Base(text) => text.clear(),
                WaitReason::Repo | WaitReason::TitleHolder | WaitReason::Fault(_) => {}
            },
            Self::Held { hold, .. } => match hold {
                Hold::Flagged(text) => text.clear(),
                Hold::Failures => {}
            },

            Self::Committed { .. }
            | Self::Inherited { .. }
            | Self::Withdrawn { .. }
            | Self::NotAModel { .. }
            | Self::Admitted { .. }
            | Self::CarriedOver { .. }
            | Self::RunFailed { .. }
            | Self::SetAside { .. }
            | Self::Cleared { .. }
            | Self::DrawOpened { .. }
            | Self::DrawClosed { .. }
            | Self::AnswersSealed { .. }
            | Self::Scored { .. }
            | Self::CloseCall { .. }
            | Self::Passed { .. }
            | Self::Confirmed { .. }
            | Self::RoundPlayed { .. }
            | Self::Crowned { .. }
            | Self::Restarted { .. }
            | Self::Rewritten { .. }
            | Self::RejectedSeen { .. }
            | Self::Reinstated { .. }
            | Self::HoldersChanged { .. }
            | Self::SlotMissed { .. }
            | Self::AttemptRestored { .. }
            | Self::Voided { .. }
            | Self::Requeued { .. }
            | Self::StrikeLifted { .. }
            | Self::SlotReopened { .. } => {}
        }
        self
    }

    pub(crate) fn without_code(mut self) -> Self {
        if let Self::OverLimit { code, .. }
        | Self::Rejected { code, .. }
        | Self::Delayed { code, .. }
        | Self::NotBetter { code, .. } = &mut self
        {
            *code = None;
        }

        self
    }
}
