//! The device that a run was asked to use, with all that it needs from files.

use std::path::{Path, PathBuf};

use reax_protocol::answer::DeviceKind;

use super::cpu::Isa;
use super::cuda::{Fatbin, Libraries};
use crate::error::CudaError;

/// Made before the runner confines itself, and opened after: the driver starts threads as it opens
/// a card, and they must be confined too.
#[derive(Clone, Debug)]
pub enum Device {
    Cpu(Isa),
    Cuda {
        libraries: Libraries,
        fatbin: Fatbin,
    },
}

impl Device {
    /// `isa` is for the CPU. `kernels` names a fatbin to use in place of the built-in one.
    pub fn prepare(kind: DeviceKind, isa: Isa, kernels: Option<&Path>) -> Result<Self, CudaError> {
        Ok(match kind {
            DeviceKind::Cpu => Self::Cpu(isa),
            DeviceKind::Cuda => Self::Cuda {
                fatbin: kernels.map_or_else(|| Ok(Fatbin::built_in()), Fatbin::read)?,
                libraries: Libraries::load()?,
            },
        })
    }

    pub fn kind(&self) -> DeviceKind {
        match self {
            Self::Cpu(_) => DeviceKind::Cpu,
            Self::Cuda { .. } => DeviceKind::Cuda,
        }
    }

    /// The libraries that it may still open.
    pub fn library_files(&self) -> Vec<PathBuf> {
        match self {
            Self::Cpu(_) => Vec::new(),
            Self::Cuda { libraries, .. } => libraries.files(),
        }
    }
}
