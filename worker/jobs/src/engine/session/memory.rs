//! How much of the GPU's memory each engine takes.

use std::time::Duration;

use super::pair::SessionError;
use super::setup::Setup;
use crate::engine::job::Part;

const STEADY_WAIT: Duration = Duration::from_secs(10);

/// The GPU's memory in use once two readings agree. Peaks are counted from here on.
pub async fn steady_memory(setup: &Setup<'_>) -> Result<Option<u64>, SessionError> {
    let Some(gpu) = &setup.host.gpu else {
        return Ok(None);
    };
    let mut last = None;
    let reading = gpu
        .wait_until(STEADY_WAIT, |reading| {
            last.replace(reading.used_mib) == Some(reading.used_mib)
        })
        .await;
    let used_mib = reading?.used_mib;
    gpu.take_extremes();
    Ok(Some(used_mib))
}

pub fn peak_over(setup: &Setup, base_mib: Option<u64>, part: &mut Part) -> Option<u64> {
    let extremes = setup.host.gpu.as_ref()?.take_extremes();
    part.power_capped = part.power_capped.max(Some(extremes.power_capped));
    Some(extremes.peak_mib.saturating_sub(base_mib?))
}

pub fn check_memory(setup: &Setup, charge_mib: Option<u64>) -> Result<(), SessionError> {
    match charge_mib.zip(setup.model.memory_mib) {
        Some((charge, budget)) if charge > budget => Err(SessionError::Gate(format!(
            "the candidate took {charge} MiB of the GPU, over its {budget}"
        ))),
        _ => Ok(()),
    }
}
