//! The time that each op takes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::Serialize;

use super::Backend;
use crate::error::Result;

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

    fn add(&self, op: &'static str, seconds: f64) {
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

impl Backend {
    /// A backend that adds each op's time to `profile`. It waits for a GPU before and after each
    /// op, so it is somewhat slower.
    pub fn profiled(&self, profile: &Profile) -> Self {
        let mut profiled = self.clone();
        profiled.profile = Some(profile.clone());
        profiled
    }

    pub(super) fn timed<T>(&self, op: &'static str, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(profile) = &self.profile else {
            return run();
        };
        self.wait()?;
        let start = Instant::now();
        let result = run()?;
        self.wait()?;
        profile.add(op, start.elapsed().as_secs_f64());
        Ok(result)
    }
}
