//! Where, in what precision and with which kernels a model runs, and the sizes that suit it.

use std::sync::Arc;
use std::time::Instant;

use candle_core::DType;
use reax_protocol::answer::{DeviceKind, Dtype};

use super::capacity::Capacity;
use super::cpu::{self, Isa, Probing};
use super::cuda::{Card, Gpu};
use super::device::Device;
use super::profile::Profile;
use crate::error::Result;
use crate::source::Source;

#[derive(Clone, Debug)]
pub struct Backend {
    pub(super) kernels: Kernels,
    pub(super) probing: Option<Probing>,
    pub(super) profile: Option<Profile>,
}

#[derive(Clone, Debug)]
pub(super) enum Kernels {
    Portable,
    Cpu(Isa),
    Cuda(Gpu),
}

impl Backend {
    /// The fastest backend for the device. A GPU must pass [`Self::check`] before it is trusted.
    pub fn open(device: &Device) -> Result<Self> {
        Ok(match device {
            &Device::Cpu(isa) => Self::fused_cpu(isa),
            Device::Cuda { libraries, fatbin } => {
                let card = Card::open(libraries, fatbin.clone())?;
                Self::gpu(Gpu::new(Arc::new(card), DType::BF16))
            }
        })
    }

    /// An F32 backend on the same device, to judge this one's answers by.
    pub fn reference(&self) -> Self {
        match &self.kernels {
            Kernels::Cuda(gpu) => Self::gpu(Gpu {
                dtype: DType::F32,
                ..gpu.clone()
            }),
            _ => Self::portable_cpu(),
        }
    }

    pub fn fused_cpu(isa: Isa) -> Self {
        Self::with(Kernels::Cpu(isa))
    }

    /// For fingerprints, not for answers: see [`Probing`]. All weights must come from `source`.
    pub fn probing(source: Arc<dyn Source>) -> Self {
        let isa = Isa::best();
        Self {
            probing: Some(Probing { isa, source }),
            ..Self::fused_cpu(isa)
        }
    }

    pub fn portable_cpu() -> Self {
        Self::with(Kernels::Portable)
    }

    pub fn gpu(gpu: Gpu) -> Self {
        Self::with(Kernels::Cuda(gpu))
    }

    fn with(kernels: Kernels) -> Self {
        Self {
            kernels,
            probing: None,
            profile: None,
        }
    }

    pub fn card(&self) -> Option<&Card> {
        match &self.kernels {
            Kernels::Cuda(gpu) => Some(&gpu.card),
            _ => None,
        }
    }

    pub fn dtype(&self) -> DType {
        match &self.kernels {
            Kernels::Cuda(gpu) => gpu.dtype,
            _ => DType::F32,
        }
    }

    pub fn device_and_dtype(&self) -> (DeviceKind, Dtype) {
        let kind = if self.card().is_some() {
            DeviceKind::Cuda
        } else {
            DeviceKind::Cpu
        };
        (
            kind,
            if self.dtype() == DType::BF16 {
                Dtype::Bf16
            } else {
                Dtype::F32
            },
        )
    }

    pub fn capacity(&self) -> Capacity {
        if let Kernels::Cuda(gpu) = &self.kernels {
            return gpu.capacity();
        }
        Capacity {
            wave_bytes: 512 << 20,
            wave_tokens: 1 << 15,
            batch_rows: cpu::batch_rows(),
        }
    }

    /// Waits until the ops so far are done. A GPU only queues them.
    pub fn wait(&self) -> Result<()> {
        Ok(self.card().map_or(Ok(()), Card::wait)?)
    }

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
