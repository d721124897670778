//! The sandbox and the device of a command that runs on a miner's own machine.

use reax_common::text::error_chain;
use reax_jobs::model::{RunError, runner};
use reax_jobs::sandbox::{Sandbox, SandboxSettings, image};
use reax_protocol::answer::{Abort, DeviceKind};
use reax_protocol::device::Card;
use reax_rules::model::SandboxKind;

use crate::exit;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceChoice {
    /// The GPU if the sandbox can open one, and otherwise the CPU
    #[default]
    Auto,
    Cpu,
    /// The first NVIDIA card, or the first that CUDA_VISIBLE_DEVICES lists
    Cuda,
}

/// Opens a sandbox on the device, and says which that is.
pub async fn open_on(choice: DeviceChoice, settings: SandboxSettings) -> anyhow::Result<Sandbox> {
    let on = |device| SandboxSettings {
        device,
        ..settings.clone()
    };
    let why_not_gpu = match choice {
        DeviceChoice::Cpu => String::new(),
        DeviceChoice::Auto | DeviceChoice::Cuda => match open_on_gpu(on(DeviceKind::Cuda)).await {
            Ok((sandbox, card)) => {
                tracing::info!("running on {}", runner::describe_device(card.as_ref()));
                return Ok(sandbox);
            }
            Err(error) if choice == DeviceChoice::Cuda => return Err(error),
            Err(error) => format!(", since no GPU can be used: {}", error_chain(&*error)),
        },
    };
    let sandbox = open_local_sandbox(on(DeviceKind::Cpu)).await?;
    tracing::info!("running on the CPU{why_not_gpu}");
    Ok(sandbox)
}

async fn open_on_gpu(settings: SandboxSettings) -> anyhow::Result<(Sandbox, Option<Card>)> {
    let sandbox = open_local_sandbox(settings).await?;
    let card = runner::card(&sandbox).await.map_err(exit::host_fault)?;
    Ok((sandbox, card))
}

async fn open_local_sandbox(settings: SandboxSettings) -> anyhow::Result<Sandbox> {
    let settings = SandboxSettings {
        // A preview takes all cores and as long as it needs.
        cpus: std::num::NonZeroU32::MAX,
        timeout_s: std::num::NonZeroU32::MAX,
        ..settings
    };
    let owner = format!("eval-{:016x}", rand::random::<u64>());
    let mut sandbox = Sandbox::open(&settings, &owner)
        .await
        .map_err(exit::host_fault)?;
    if settings.kind == SandboxKind::Process
        && let Err(error) = runner::probe(&sandbox, None, &[]).await
        && let Sandbox::Process(process) = &mut sandbox
    {
        tracing::warn!(
            "the sandbox cannot hide your files from the model: {}",
            error_chain(&error)
        );
        process.allow_partial_confinement();
    }
    Ok(sandbox)
}

pub fn run_exit(error: RunError) -> anyhow::Error {
    match error.abort() {
        Some(Abort::BadModel) => exit::refused(error),
        _ => exit::host_fault(error),
    }
}

/// Where a command's model is to run.
pub struct LocalRun {
    pub device: DeviceChoice,
    /// `None` for Docker where an engine is available, and the process sandbox elsewhere.
    pub sandbox: Option<SandboxKind>,
    /// A runner image, in place of one built from the local runner.
    pub image: Option<String>,
}

impl LocalRun {
    pub async fn open(&self) -> anyhow::Result<Sandbox> {
        open_on(self.device, self.settings().await).await
    }

    /// For answers that nobody checks to the last bit, so the CPU may take its fastest product.
    pub async fn open_for_preview(&self) -> anyhow::Result<Sandbox> {
        let settings = SandboxSettings {
            paired_products: true,
            ..self.settings().await
        };
        open_on(self.device, settings).await
    }

    /// For work that runs no model, and so needs no device.
    pub async fn open_for_reading(&self) -> anyhow::Result<Sandbox> {
        open_local_sandbox(self.settings().await).await
    }

    async fn settings(&self) -> SandboxSettings {
        SandboxSettings {
            kind: self.kind().await,
            image: self.image.clone(),
            ..Default::default()
        }
    }

    async fn kind(&self) -> SandboxKind {
        match self.sandbox {
            Some(kind) => kind,
            None if self.image.is_some() || image::connect().await.is_ok() => SandboxKind::Docker,
            None => {
                tracing::info!("using the process sandbox, since no Docker engine is available");
                SandboxKind::Process
            }
        }
    }
}
