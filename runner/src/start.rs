//! How a command starts: it takes what it needs from the host, gives up the rest, and only then
//! starts threads.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use reax_protocol::answer::{Abort, DeviceKind};

use crate::confine::{ConfineError, Strictness, confine, forbid_core_dumps};
use crate::error::CudaError;
use crate::ops::{self, Device, Isa};

const MAX_THREADS: i64 = 1024;
/// Only CUDA needs it, so it comes after the nodes that a display or `nvidia-smi` needs.
const LAST_DEVICE_NODE: &str = "/dev/nvidia-uvm";

#[derive(Default, clap::Args)]
pub struct Hardware {
    #[arg(
        long,
        value_name = "cpu|cuda",
        env = "REAX_DEVICE",
        default_value = "cpu"
    )]
    device: DeviceKind,
    /// [default: all available cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS))]
    threads: Option<u16>,
    /// With cpu: multiply faster where the processor allows. The last bits then differ from other hosts'.
    #[arg(long)]
    paired_products: bool,
    /// With cuda: a fatbin from scripts/build-kernels, in place of the built-in kernels.
    #[arg(long, value_name = "FILE")]
    kernels: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Device(#[from] CudaError),
    #[error(transparent)]
    Confine(#[from] ConfineError),
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl StartError {
    pub fn code(&self) -> Abort {
        match self {
            Self::Device(_) => Abort::Device,
            Self::Confine(_) => Abort::Confinement,
            Self::Threads(_) => Abort::Io,
        }
    }
}

impl Hardware {
    /// Whether `--kernels` was given although nothing would use it.
    pub fn has_unused_kernels(&self) -> bool {
        self.kernels.is_some() && self.device != DeviceKind::Cuda
    }

    /// Enters the sandbox, in which `model` stays readable, and starts the threads that compute.
    pub fn start(
        &self,
        strictness: Option<Strictness>,
        model: Option<&Path>,
    ) -> Result<Device, StartError> {
        // Counted before confinement, which then need not expose `/proc` or the cgroup files.
        let cores = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = self.threads.map_or_else(cores, usize::from);
        let isa = if self.paired_products {
            Isa::best().paired_if_faster()
        } else {
            Isa::best()
        };
        let device = Device::prepare(self.device, isa, self.kernels.as_deref())?;
        if strictness.is_some() && self.device == DeviceKind::Cuda {
            make_device_nodes();
        }
        enter_sandbox(strictness, model, &device)?;
        // The main thread joins the pool, so an op starts without waking another thread first.
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .use_current_thread()
            .build_global()?;
        ops::keep_freed_memory();
        Ok(device)
    }
}

/// After a boot the driver makes its device nodes for the first program that uses it, which takes
/// rights that the sandbox gives up. So a runner that is given no model and no input goes first.
fn make_device_nodes() {
    if Path::new(LAST_DEVICE_NODE).exists() {
        return;
    }
    let mut first = Command::new("/proc/self/exe");
    first.args(["device", "--device", "cuda"]);
    // If it fails, so will this runner, and say why.
    first
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .ok();
}

pub fn enter_sandbox(
    strictness: Option<Strictness>,
    model: Option<&Path>,
    device: &Device,
) -> Result<(), ConfineError> {
    // Also in a container, whose limit does not stop a dump that the host pipes to a program.
    let Some(strictness) = strictness else {
        return forbid_core_dumps();
    };
    let libraries = device.library_files();
    let readable: Vec<&Path> = libraries
        .iter()
        .map(PathBuf::as_path)
        .chain(model)
        .collect();
    for skipped in confine(strictness, &readable, device.kind())? {
        eprintln!("reax-runner: warning: {skipped}");
    }
    Ok(())
}
