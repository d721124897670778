//! The time that each op takes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

/// Clones share their sums.
#[derive(Clone, Debug, Default)]
pub struct Profile(Arc<Mutex<BTreeMap<&'static str, OpTime>>>);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct OpTime {
    pub op: &'static str,
    pub calls: u64,
    pub seconds: f64,
}

impl Profile {
    /// Slowest first.
    pub fn ops(&self) -> Vec<OpTime> {
        let sums = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut ops: Vec<OpTime> = sums.values().copied().collect();
        ops.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        ops
    }

    pub(super) fn add(&self, op: &'static str, seconds: f64) {
        let mut sums = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let sum = sums.entry(op).or_insert(OpTime {
            op,
            calls: 0,
            seconds: 0.0,
        });
        sum.calls += 1;
        sum.seconds += seconds;
    }
}
