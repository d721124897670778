//! Where, in what precision and with which kernels a model runs, and the sizes that suit it.

use std::sync::Arc;

use candle_core::{DType, Tensor};
use reax_protocol::answer::{DeviceKind, Dtype};

use super::cpu::{self, Isa, Probing};
use super::cuda::{Card, Gpu};
use super::{Device, Matrix, Profile, check};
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

/// What a device has room for, and what keeps it busy.
pub struct Capacity {
    /// Room for a wave's residuals, keys and values.
    pub wave_bytes: usize,
    /// Enough that loading the layers again for each wave costs next to nothing.
    pub wave_tokens: usize,
    pub batch_rows: usize,
}

impl Backend {
    /// The fastest backend for the device. A GPU must pass [`Self::check`] before it is trusted.
    pub fn open(device: &Device) -> Result<Self> {
        Ok(match device {
            Device::Cpu => Self::fused_cpu(Isa::best()),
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

    /// Runs the self-check, if this is a GPU.
    pub fn check(&self) -> Result<()> {
        self.card().map_or(Ok(()), |_| check::all(self))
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

    pub fn describe(&self) -> (DeviceKind, Dtype) {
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

    /// The result of an op that has run on the host, whatever the device.
    pub(super) fn adopt(&self, result: Tensor) -> Result<Matrix> {
        if self.card().is_none() {
            return Ok(result.into());
        }
        self.activations(result.flatten_all()?.to_vec1()?, result.dim(1)?)
    }
}
