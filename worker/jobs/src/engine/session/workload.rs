//! The items that a session times. The reference's speed alone is compared with its speed beside the
//! candidate, so both must come from the same amount of work.

use reax_protocol::engine::Decision;
use reax_rules::engine::{Params, TrackModel};
use sealed_pools::DrawSeed;
use sealed_pools::engine::Items;

/// The baseline has the items of two timed runs, in runs of the same size as theirs, because a
/// short run spends more of its time filling and draining.
pub const BASELINE_RUNS: usize = 2;

pub struct Workload {
    /// A control gets these too: it is a new engine, which has seen none of them.
    pub baseline: Vec<Vec<Decision>>,
    /// For the first pairs, and then for those that may be added.
    pub pairs: Vec<Vec<Decision>>,
    singles: Vec<Decision>,
}

impl Workload {
    /// `earlier` counts the model's sessions before this one.
    pub fn new(seed: &DrawSeed, model: &TrackModel, earlier: usize) -> Self {
        let mut items = Items::new(
            seed,
            &format!("{} {earlier} timed", model.name),
            model.vision,
        );
        let runs = BASELINE_RUNS + 2 * Params::PAIRS;
        let mut baseline = items.matched(runs, model.params.run_items());
        let pairs = baseline.split_off(BASELINE_RUNS);
        Self {
            baseline,
            pairs,
            singles: items.without_nonces(model.params.latency_items),
        }
    }

    /// The items for latency. A median of so few is comparable only on the same ones, so just their
    /// nonces are new. The candidate gets them once.
    pub fn singles(&self, nonces: &mut Items) -> Vec<Decision> {
        nonces.with_nonces(&self.singles.iter().collect::<Vec<_>>())
    }
}
