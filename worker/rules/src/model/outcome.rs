//! What the worker reports after doing a task of the model track.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::admission::{Finding, NotAModel};
use super::draw::{Group, Measured, PairSe, Seal};
use super::entry::Admitted;
use super::ids::EntryId;
use super::recheck::Recheck;
use super::review::Review;
use crate::common::{Fault, ModelRef};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Admission(EntryId, AdmissionOutcome),
    Review(EntryId, Review),
    Recheck(EntryId, Box<Recheck>),
    /// These models of a due draw, or of a due crowning, cannot be run. No draw was opened.
    Unready(Unready),
    /// The open draw was played.
    Draw(DrawOutcome),
    /// The open draw cannot be rebuilt from the pool as it is now.
    DrawLost,
    /// The due slot needs no further round.
    SlotEnded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdmissionOutcome {
    Admitted(Admitted),
    /// The problems that admission found.
    Refused(Vec<String>),
    /// Refused, and one of the problems is that the commitment is not of a model at all.
    NotAModel {
        cause: NotAModel,
        problems: Vec<String>,
    },
    /// The repo is private, gated or missing.
    RepoUnreachable,
    /// The repo is public, but has no such revision.
    RevisionMissing,
    /// The declared base is missing, unpinned or cannot be run; the text says which.
    BaseUnusable(String),
    /// Fetching, inspecting or fingerprinting the declared base has failed.
    BaseFailed(Fault),
    Failed(Fault),
}

impl AdmissionOutcome {
    pub fn refusal(findings: &[Finding]) -> Self {
        let problems = Finding::problems(findings);
        match findings.iter().find_map(|finding| finding.cause) {
            Some(cause) => Self::NotAModel { cause, problems },
            None => Self::Refused(problems),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unready {
    pub group: Group,
    pub failures: BTreeMap<EntryId, RunResult>,
}

/// A model that did not get its turn, because one before it failed, is absent from `run_results`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawOutcome {
    #[serde(rename = "servings")]
    pub run_results: BTreeMap<EntryId, RunResult>,
    /// The model of each run that was sent the prompts, also before a restart or a withdrawal.
    pub shown_to: Vec<ModelRef>,
    /// In a slot round, one for each pair of entries that answered.
    pub pair_se: Vec<PairSe>,
    #[serde(default)]
    pub pool_version: String,
    /// `None` if no model has answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<Seal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    clippy::large_enum_variant,
    reason = "a draw has a few results, nearly all answered"
)]
pub enum RunResult {
    Answered(Measured),
    Failed(Fault),
    BaseFailed(Fault),
}
