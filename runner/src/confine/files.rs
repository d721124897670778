//! Landlock: which files a confined runner may open.

use std::fs;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    Scope, path_beneath_rules,
};
use reax_protocol::answer::DeviceKind;

use super::error::ConfineError;

/// An older kernel enforces the part that it knows; seccomp covers the rest.
const NEWEST_ABI: ABI = ABI::V6;
const LIBRARIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// What the CUDA driver reads as it starts. `/proc/self` resolves to this process alone, and
/// the entries of `/sys/bus/pci/devices` are links into `/sys/devices`.
const CUDA_READS: [&str; 15] = [
    "/etc/ld.so.cache",
    "/proc/self",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/devices",
    "/proc/modules",
    "/proc/driver/nvidia",
    "/proc/driver/nvidia-uvm",
    "/proc/sys/vm/mmap_min_addr",
    "/sys/bus/pci/devices",
    "/sys/devices",
    "/sys/module/nvidia",
    "/sys/module/nvidia_uvm",
    "/usr/local/cuda",
    "/usr/local/nvidia",
];
/// The driver names each of its threads by writing its `comm` there, and does not start if it
/// cannot. The other files there act on this process alone.
const OWN_THREADS: &str = "/proc/self/task";

/// Paths that do not exist are left out.
pub fn restrict(wanted: &[&Path], device: DeviceKind) -> Result<(), ConfineError> {
    let mut readable: Vec<&Path> = LIBRARIES.iter().map(Path::new).collect();
    readable.extend(wanted);
    let mut devices = Vec::new();
    let mut writable = None;
    if device == DeviceKind::Cuda {
        readable.extend(CUDA_READS.iter().map(Path::new));
        devices = gpu_nodes();
        writable = Some(OWN_THREADS);
    }
    let use_device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST_ABI))?
        .handle_access(AccessNet::from_all(NEWEST_ABI))?
        .scope(Scope::from_all(NEWEST_ABI))?
        .create()?
        .add_rules(path_beneath_rules(
            readable,
            AccessFs::ReadFile | AccessFs::ReadDir,
        ))?
        .add_rules(path_beneath_rules(devices, use_device))?
        .add_rules(path_beneath_rules(
            writable,
            AccessFs::WriteFile | AccessFs::Truncate,
        ))?
        .restrict_self()?;
    match status.ruleset {
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
        RulesetStatus::NotEnforced => Err(ConfineError::NoLandlock),
    }
}

fn gpu_nodes() -> Vec<PathBuf> {
    let nodes = fs::read_dir("/dev").into_iter().flatten().flatten();
    nodes
        .filter(|node| node.file_name().as_encoded_bytes().starts_with(b"nvidia"))
        .map(|node| node.path())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::thread;

    use super::*;

    /// From a thread that a restricted one starts, as the driver's are.
    fn can_write(device: DeviceKind, path: &Path) -> bool {
        let restricted = || {
            restrict(&[], device).unwrap();
            thread::scope(|scope| {
                scope
                    .spawn(|| fs::write(path, "cuda").is_ok())
                    .join()
                    .unwrap()
            })
        };
        thread::scope(|scope| scope.spawn(restricted).join().unwrap())
    }

    #[test]
    fn the_gpu_driver_may_name_its_threads_and_write_no_other_file() {
        let name = Path::new("/proc/thread-self/comm");
        assert!(can_write(DeviceKind::Cuda, name));
        assert!(!can_write(DeviceKind::Cpu, name));

        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(!can_write(DeviceKind::Cuda, file.path()));
        let by_descriptor = format!("/proc/thread-self/fd/{}", file.as_raw_fd());
        assert!(!can_write(DeviceKind::Cuda, Path::new(&by_descriptor)));
    }
}
