//! The `[sandbox]` table of `worker.toml`.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use reax_protocol::answer::DeviceKind;
use reax_rules::model::SandboxKind;
use serde::Deserialize;

use super::card::FIRST_CARD;
use super::cluster_settings::{KubernetesSettings, node_of};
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
    /// Only for a miner's preview. A verdict's answers must come out the same on a validator's CPU.
    #[serde(skip)]
    pub paired_products: bool,
    pub memory_mib: NonZeroU32,
    pub cpus: NonZeroU32,
    pub timeout_s: NonZeroU32,
    /// Otherwise the `reax-runner` beside this program.
    pub runner: Option<PathBuf>,
    /// A runner image that the Docker engine has, or that the nodes can pull. Otherwise one is built from `runner`.
    pub image: Option<String>,
    /// A Docker runtime, such as `runsc`, or a cluster's RuntimeClass.
    pub runtime: Option<String>,
    pub kubernetes: KubernetesSettings,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            kind: SandboxKind::default(),
            device: DeviceKind::default(),
            gpus: Vec::new(),
            gpu: FIRST_CARD.into(),
            paired_products: false,
            memory_mib: const { NonZeroU32::new(48 << 10).unwrap() },
            cpus: const { NonZeroU32::new(8).unwrap() },
            timeout_s: const { NonZeroU32::new(3600).unwrap() },
            runner: None,
            image: None,
            runtime: None,
            kubernetes: KubernetesSettings::default(),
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

    /// Fills in `gpus` for a cluster, and `gpu`. `default_card` serves if no other is named.
    pub fn settle_cards(&mut self, default_card: &str) -> Result<(), String> {
        let mut setting = "sandbox.gpus names a card";
        if self.kind == SandboxKind::Kubernetes {
            if !self.gpus.is_empty() {
                return Err(
                    "a cluster's cards are in sandbox.kubernetes.nodes; remove sandbox.gpus".into(),
                );
            } else if self.image.is_none() {
                return Err(
                    "a cluster needs sandbox.image: a runner image that its nodes can pull".into(),
                );
            }
            self.gpus = self.kubernetes.card_names()?;
            setting = "sandbox.kubernetes.nodes names a node";
        }
        if self.gpus.iter().collect::<HashSet<_>>().len() < self.gpus.len() {
            return Err(format!("{setting} twice"));
        }
        self.gpu = self
            .gpus
            .first()
            .map_or(default_card, String::as_str)
            .into();
        Ok(())
    }

    /// The node that this sandbox's card is in, if it is in a cluster.
    pub fn node(&self) -> Option<&str> {
        (self.kind == SandboxKind::Kubernetes).then(|| node_of(&self.gpu))
    }

    /// The runner image that Docker has, if one is named.
    pub fn docker_image(&self) -> Option<String> {
        self.image.clone().filter(|_| self.node().is_none())
    }

    /// This machine's CPU counts as one card.
    fn is_own_cpu(&self) -> bool {
        self.device == DeviceKind::Cpu && self.node().is_none()
    }

    pub fn card_name(&self) -> &str {
        if self.is_own_cpu() {
            self.device.as_str()
        } else {
            &self.gpu
        }
    }

    /// The same settings for each card.
    pub fn for_each_card(&self) -> Vec<Self> {
        if self.is_own_cpu() || self.gpus.is_empty() {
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

    pub fn timeout_of(&self, job: &Job<'_>) -> Duration {
        let longest = Duration::from_secs(self.timeout_s.get().into());
        job.timeout.map_or(longest, |own| own.min(longest))
    }
}
