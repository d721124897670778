//! What the worker reports to the rules after doing a task.

use std::collections::BTreeMap;

use sealed_pools::{Gain, Score};
use serde::{Deserialize, Serialize};

use crate::engine::title;
use crate::owner::Order;
use crate::{Admitted, EntryId, Fault, Metagraph, ModelRef, Review};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Snapshot(Metagraph),
    Admission(EntryId, AdmissionOutcome),
    Review(EntryId, Review),
    /// The open draw was played.
    Draw(DrawOutcome),
    /// The open draw cannot be rebuilt from the pool as it is now.
    DrawLost,
    /// The due slot needs no further round, or no draw is left for one.
    SlotEnded,
    Engine(title::Outcome),
    /// The block is the latest snapshot's.
    Order {
        order: Order,
        block: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdmissionOutcome {
    Admitted(Admitted),
    Refused(Vec<String>),
    /// The repo is private, gated or missing.
    RepoUnreachable,
    /// The repo is public, but has no such revision.
    RevisionMissing,
    /// The declared base is missing, unpinned or cannot be run; the text says which.
    BaseUnusable(String),
    Failed(Fault),
}

/// A model that did not get its turn, because one before it failed, is absent from `servings`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawOutcome {
    pub servings: BTreeMap<EntryId, Serving>,
    /// The model of each run that was sent the prompts, also before a restart or a withdrawal.
    pub shown_to: Vec<ModelRef>,
    /// In a slot round, one for each pair of entries that answered.
    pub pair_se: Vec<PairSe>,
    #[serde(default)]
    pub pool_version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    clippy::large_enum_variant,
    reason = "a draw has a few servings, nearly all answered"
)]
pub enum Serving {
    Answered(Measured),
    Failed(Fault),
    BaseFailed(Fault),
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
