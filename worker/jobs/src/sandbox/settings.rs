//! The `[sandbox]` table of `worker.toml`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use reax_protocol::answer::DeviceKind;
use reax_rules::model::SandboxKind;
use serde::Deserialize;

use super::card::FIRST_CARD;
use super::error::SandboxError;
use super::job::Job;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub kind: SandboxKind,
    pub device: DeviceKind,
    /// The worker's cards for `cuda`, each an index or a UUID. By default it has only `engine.gpu`.
    pub gpus: Vec<String>,
    /// The card that this sandbox gets.
    #[serde(skip)]
    pub gpu: String,
    pub memory_mib: NonZeroU32,
    pub cpus: NonZeroU32,
    pub timeout_s: NonZeroU32,
    /// Otherwise the `reax-runner` beside this program.
    pub runner: Option<PathBuf>,
    /// A runner image that the Docker engine has. Otherwise one is built from `runner`.
    pub image: Option<String>,
    /// A Docker runtime, such as `runsc`.
    pub runtime: Option<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            kind: SandboxKind::default(),
            device: DeviceKind::default(),
            gpus: Vec::new(),
            gpu: FIRST_CARD.into(),
            memory_mib: const { NonZeroU32::new(48 << 10).unwrap() },
            cpus: const { NonZeroU32::new(8).unwrap() },
            timeout_s: const { NonZeroU32::new(3600).unwrap() },
            runner: None,
            image: None,
            runtime: None,
        }
    }
}

impl SandboxSettings {
    pub fn runner_path(&self) -> Result<PathBuf, SandboxError> {
        let path = match &self.runner {
            Some(path) => path.clone(),
            None => std::env::current_exe()?.with_file_name("reax-runner"),
        };
        if path.is_file() {
            Ok(path)
        } else {
            Err(SandboxError::NoRunner(path))
        }
    }

    /// The same settings for each card. On the CPU there is just one.
    pub fn for_each_card(&self) -> Vec<Self> {
        if self.device == DeviceKind::Cpu || self.gpus.is_empty() {
            return vec![self.clone()];
        }
        let on = |gpu: &String| Self {
            gpu: gpu.clone(),
            ..self.clone()
        };
        self.gpus.iter().map(on).collect()
    }

    pub fn uses_gpu(&self, job: &Job<'_>) -> bool {
        job.computes && self.device == DeviceKind::Cuda
    }

    pub fn memory_bytes(&self) -> i64 {
        i64::from(self.memory_mib.get()) << 20
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_s.get().into())
    }
}
