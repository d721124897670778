//! The shares that a state and a rulebook would give, for what did not happen or has not happened yet.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::shares::{Inference, Payroll, Reason};
use reax_rules::{Hotkey, Metagraph, Rules, State};

use crate::config::Config;

/// Brings `chain` up to this record of the log.
pub fn follow_chain(chain: &mut Metagraph, record: &Record) {
    if let Record::Intake {
        chain: changed,
        gone,
        ..
    } = record
    {
        let mut neurons = std::mem::take(&mut chain.neurons);
        let is_replaced =
            |uid| gone.contains(&uid) || changed.neurons.iter().any(|new| new.uid == uid);
        neurons.retain(|neuron| !is_replaced(neuron.uid));
        chain.clone_from(changed);
        chain.neurons.extend(neurons);
    }
}

/// Each miner's whole share at `now`, as if every award that is not held were approved.
pub fn due_shares(
    config: &Config,
    state: &State,
    chain: &Metagraph,
    rules: &Rules,
    now: Timestamp,
    counts: impl Fn(Reason) -> bool,
) -> BTreeMap<(u16, Hotkey), f64> {
    let awards = state
        .placed(rules)
        .filter(|&subject| state.hold_on(subject, rules).is_none());
    let approvals = &awards
        .filter_map(|subject| state.award(subject, Timestamp::UNIX_EPOCH))
        .collect();
    let inference = &Inference {
        typical: config.api.typical_inference_share,
        ..Inference::default()
    };
    let mut due = BTreeMap::new();
    for share in (Payroll {
        state,
        chain,
        approvals,
        inference,
        rules,
        now,
    })
    .shares()
    .paid
    {
        if let Some(neuron) = chain
            .neurons
            .iter()
            .find(|neuron| neuron.uid == share.uid && counts(share.reason))
        {
            *due.entry((share.uid, neuron.hotkey.clone())).or_default() += share.amount;
        }
    }
    due
}
