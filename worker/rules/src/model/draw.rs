//! A draw: who shares it, and the figures that it gives.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use sealed_pools::{Evaluation, Gain, Score};
use serde::{Deserialize, Serialize};

use super::ids::{DrawNumber, EntryId};
use crate::common::{ModelRef, SeedBlock};

/// The entries that share a draw.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Group {
    pub kind: DrawKind,
    /// In the order in which they are run.
    pub members: Vec<EntryId>,
    /// The title holders to run beside them.
    pub holders: Vec<EntryId>,
    /// Earlier draws whose items this one may not repeat.
    pub disjoint_from: BTreeSet<DrawNumber>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DrawKind {
    Screening,
    First,
    CloseCall,
    Confirmation,
    SlotRound { slot: Timestamp },
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenDraw {
    pub number: DrawNumber,
    pub opened: Timestamp,
    pub group: Group,
}

/// Binds the worker to the answers on a draw, before it can know which of them a disclosure opens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    /// The salted Merkle root of each run.
    pub roots: BTreeMap<ModelRef, Sha256>,
    /// Its hash chooses the items to open.
    pub sample_block: SeedBlock,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SealedDraw {
    /// The draw was made and scored under the rules of this time.
    pub opened: Timestamp,
    pub seal: Seal,
}

/// One shared draw of a slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub draw: DrawNumber,
    pub scores: Vec<(EntryId, f64)>,
    pub pair_se: Vec<PairSe>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DrawResult {
    pub draw: DrawNumber,
    pub at: Timestamp,
    pub kind: DrawKind,
    pub evaluation: Evaluation,
    /// Empty where it is not on record.
    #[serde(default)]
    pub pool_version: String,
    /// The title holders that were run on the draw.
    pub holders: Vec<EntryId>,
    pub measured: Measured,
}

/// One entry's figures on one draw. A title holder has only a score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// Under v4, its total and its non-procedural part are net of the gap penalty.
    pub score: Score,
    /// Against the draw's best title holder.
    pub over_holder: Option<Gain>,
    pub over_base: Option<Gain>,
    pub gap_flag: Option<bool>,
    /// Private: with the score it would give away the score on the cross-author items.
    pub v4_gap: Option<Gain>,
    pub over_parents: Vec<OverParent>,
    pub over_near: Vec<OverNear>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OverParent {
    pub parent: EntryId,
    pub gain: Gain,
    pub competence: Gain,
}

/// Against a title holder that the entry is very close to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OverNear {
    pub holder: EntryId,
    pub gain: Gain,
    /// Whether its top option is right more often.
    pub has_more_hits: bool,
}

impl Measured {
    pub fn score_only(score: Score) -> Self {
        Self {
            score,
            over_holder: None,
            over_base: None,
            gap_flag: None,
            v4_gap: None,
            over_parents: Vec::new(),
            over_near: Vec::new(),
        }
    }
}

/// The paired standard error of the difference between two entries on one draw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairSe {
    pub entries: [EntryId; 2],
    pub se: f64,
}
