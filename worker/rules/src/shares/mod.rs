//! Who is owed what: from the state, the chain and the approvals to shares of the miners' emission.

mod engine;
mod keep_alive;
mod places;
pub(crate) mod settings;

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::approval::Approvals;
use crate::{Hotkey, Metagraph, Neuron, Rules, State};

/// What validators know about serving. Both are parts of the miners' emission.
#[derive(Clone, Debug, Default)]
pub struct Inference {
    /// A typical inference miner's weight.
    pub typical: f64,
    /// What UIDs earn by serving. A keep-alive only tops that up.
    pub serving: BTreeMap<u16, f64>,
}

/// The amounts and `inference` sum to 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shares {
    pub paid: Vec<Share>,
    /// Its own share, and every share that nobody may be paid.
    pub inference: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share {
    pub uid: u16,
    pub track: Competition,
    pub reason: Reason,
    pub amount: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Competition {
    Generalist,
    Engine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Champion,
    /// Place 2 is the one that was dethroned last.
    FormerChampion {
        place: usize,
    },
    /// The part of a champion that is not approved yet.
    KeepShare,
    /// A keep-alive, as are the next two.
    AwaitsApproval,
    AwaitsSlot,
    AwaitsFirstResult,
}

/// All that pay depends on.
pub struct Payroll<'a> {
    pub state: &'a State,
    pub chain: &'a Metagraph,
    pub approvals: &'a Approvals,
    pub inference: &'a Inference,
    pub rules: &'a Rules,
    pub now: Timestamp,
}

impl Payroll<'_> {
    pub fn shares(&self) -> Shares {
        let by_hotkey = self
            .chain
            .neurons
            .iter()
            .map(|it| (&it.hotkey, it))
            .collect();
        let pay = Pay {
            of: self,
            by_hotkey,
        };

        // Generalist places share what the keep-alives leave of the track's share.
        let keep_alives = pay.generalist_keep_alives();
        let pot = self.rules.shares.generalist - total(&keep_alives);
        let mut paid = [pay.generalist_places(pot), keep_alives, pay.engine()].concat();
        paid.retain(|share| share.amount > 0.0);
        Shares {
            inference: (1.0 - total(&paid)).max(0.0),
            paid,
        }
    }
}

struct Pay<'a> {
    of: &'a Payroll<'a>,
    by_hotkey: HashMap<&'a Hotkey, &'a Neuron>,
}

impl Pay<'_> {
    /// What a UID lacks of `level` times the typical weight.
    fn top_up(&self, uid: u16, level: f64) -> f64 {
        let Inference { typical, serving } = self.of.inference;
        let serving = serving.get(&uid).map_or(0.0, |weight| weight.max(0.0));
        let lack = level * typical - serving;
        if lack > 0.0 { lack.min(1.0) } else { 0.0 }
    }
}

fn total(shares: &[Share]) -> f64 {
    shares.iter().map(|share| share.amount).sum()
}

/// Splits `cap` evenly among claims that exceed it. What a small claim leaves goes to the others.
fn within_cap(mut claims: Vec<Share>, cap: f64) -> Vec<Share> {
    claims.sort_by(|a, b| a.amount.total_cmp(&b.amount));
    let (mut left, count) = (cap, claims.len());
    for (done, claim) in claims.iter_mut().enumerate() {
        claim.amount = claim.amount.min(left / (count - done) as f64);
        left -= claim.amount;
    }
    claims
}
