//! Whether the machine has the memory that its sandboxes are allowed to take.

use std::fs;

use indicatif::HumanBytes;
use reax_protocol::answer::DeviceKind;
use reax_rules::model::SandboxKind;

use super::engines;
use super::finding::{Finding, failed, skipped, warning};
use crate::config::Config;

/// For the worker with a pool loaded, Docker and the system.
const RESERVE_MIB: u64 = 4096;
/// A container's own limit, under cgroups v2 and v1.
const CGROUP_LIMITS: [&str; 2] = [
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
];

/// What one track's sandboxes may take.
struct Demand {
    setting: &'static str,
    each_mib: u64,
    at_once: u64,
    is_on_gpu: bool,
}

/// Past the machine's memory a limit protects nothing: the kernel then kills a program of its own
/// choice, and the entry that was running gets a failure of no known cause.
pub fn memory(config: &Config) -> Finding {
    let total_mib = total_mib(config).ok_or(skipped("the kernel does not say how much it has"))?;
    let runs_models = config.worker.generalist && config.sandbox.node().is_none();
    let models = runs_models.then(|| Demand {
        setting: "sandbox.memory_mib",
        each_mib: config.sandbox.memory_mib.get().into(),
        at_once: config.sandbox.for_each_card().len() as u64,
        is_on_gpu: config.sandbox.device == DeviceKind::Cuda,
    });
    let engines = engines::track(config).ok().map(|track| Demand {
        setting: "engine.memory_mib",
        each_mib: config.engine.memory_mib.get().into(),
        // The reference and the candidate.
        at_once: 2,
        is_on_gpu: track.gpu.is_some(),
    });
    let available_mib = total_mib.saturating_sub(RESERVE_MIB);
    // A trial on the CPU, with small models, comes nowhere near the limits.
    let is_fatal = |demand: &Demand| demand.is_on_gpu && demand.each_mib > available_mib;
    let demands = models.into_iter().chain(engines);
    let unmet = demands.filter(|demand| demand.each_mib * demand.at_once > available_mib);
    let total = HumanBytes(total_mib << 20);
    let Some(demand) = unmet.max_by_key(is_fatal) else {
        return Ok(format!(
            "{total}, enough for the sandboxes' limits and the worker"
        ));
    };
    let Demand {
        setting,
        each_mib,
        at_once,
        ..
    } = demand;
    let detail = format!(
        "the machine has {total}, and needs {} for {setting} and {} for the worker",
        HumanBytes((each_mib * at_once) << 20),
        HumanBytes(RESERVE_MIB << 20),
    );
    let remedy = format!(
        "add memory, or lower {setting} to {} at most",
        available_mib / at_once
    );
    Err(if is_fatal(&demand) {
        failed(detail, remedy)
    } else {
        warning(detail, remedy)
    })
}

fn total_mib(config: &Config) -> Option<u64> {
    let listing = fs::read_to_string("/proc/meminfo").ok()?;
    let total = listing
        .lines()
        .find_map(|line| line.strip_prefix("MemTotal:"))?;
    let total_kib: u64 = total.split_whitespace().next()?.parse().ok()?;
    // A child shares the worker's limit, and a container does not.
    let is_child = config.sandbox.kind == SandboxKind::Process;
    let limit_bytes = |path: &&str| fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let limits = CGROUP_LIMITS
        .iter()
        .filter(|_| is_child)
        .filter_map(limit_bytes);
    Some(
        limits
            .map(|bytes| bytes >> 20)
            .fold(total_kib >> 10, u64::min),
    )
}
