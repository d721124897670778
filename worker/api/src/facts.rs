//! The plain values that the views are made from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use ed25519_dalek::VerifyingKey;
use jiff::Timestamp;
use reax_rules::approval::Approvals;
use reax_rules::model::{DrawNumber, EntryId, Provenance};
use reax_rules::{Metagraph, Rulebook, State};
use serde::Serialize;
use utoipa::ToSchema;

use crate::settings::ApiSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Idle,
    Evaluating,
    /// The reason may name the owner's files, so only `status` and the log give it.
    Abstaining,
}

/// How long the pool will last.
#[derive(Clone, Copy, Serialize)]
pub struct Supply {
    pub draws_left: u64,
    pub days_left: f64,
    pub pace: Pace,
    /// Whether it is used up within a week, and before a new version starts.
    pub is_low: bool,
}

/// What the days that are left are counted from.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    Expected,
    Recent,
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expected => "at the load of `pools.expected_entries_per_day`",
            Self::Recent => "at the recent pace",
        })
    }
}

impl Supply {
    pub fn warning(&self) -> Option<String> {
        let Self {
            draws_left,
            days_left,
            pace,
            ..
        } = self;
        self.is_low.then(|| {
            format!(
                "the pool will be used up in about {days_left:.1} days {pace} (draws left: {draws_left}); see `pool status`, `pool add` and `pool activate`"
            )
        })
    }
}

/// What made each result.
pub type Provenances = BTreeMap<(EntryId, DrawNumber), Arc<Provenance>>;

pub struct Facts<'a> {
    pub state: &'a State,
    pub rulebook: &'a Rulebook,
    pub settings: &'a ApiSettings,
    pub has_engine_track: bool,
    /// The signed approvals that count.
    pub approvals: &'a Approvals,
    pub provenances: &'a Provenances,
    /// `None` until the worker has read the pool.
    pub supply: Option<Supply>,
    pub activity: Activity,
    pub now: Timestamp,
    /// `None` until the chain has been read.
    pub chain: Option<&'a Metagraph>,
    pub ignored: &'a BTreeSet<(u16, String)>,
    pub public_key: VerifyingKey,
}
