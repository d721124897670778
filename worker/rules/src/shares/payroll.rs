//! What pay is worked out from.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use crate::approval::Approvals;
use crate::common::{Hotkey, Metagraph, Neuron};
use crate::rulebook::Rules;
use crate::state::State;

/// What validators know about serving. Both are parts of the miners' emission.
#[derive(Clone, Debug, Default)]
pub struct Inference {
    /// A typical inference miner's weight.
    pub typical: f64,
    /// What UIDs earn by serving. A keep-alive only tops that up.
    pub serving: BTreeMap<u16, f64>,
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

pub(super) struct Pay<'a> {
    pub of: &'a Payroll<'a>,
    pub by_hotkey: HashMap<&'a Hotkey, &'a Neuron>,
}

impl Pay<'_> {
    /// What a UID lacks of `level` times the typical weight.
    pub fn top_up(&self, uid: u16, level: f64) -> f64 {
        let Inference { typical, serving } = self.of.inference;
        let serving = serving.get(&uid).map_or(0.0, |weight| weight.max(0.0));
        let lack = level * typical - serving;
        if lack > 0.0 { lack.min(1.0) } else { 0.0 }
    }
}
