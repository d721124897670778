//! The GPU: as NVML sees it, and from inside a container under the engines' runtime.

use reax_common::text::error_chain;
use reax_jobs::engine::Gpu;
use reax_jobs::model::runner::{self, describe_device};
use reax_jobs::sandbox::{Sandbox, SandboxSettings};
use reax_protocol::answer::DeviceKind;

use super::engines;
use super::finding::{CUDA_REMEDY, Finding, OrRemedy, failed, skipped, warning};
use super::machine::{answer_sample, doctor_label, gpu_lock};
use crate::config::Config;

pub async fn card(config: &Config) -> Finding {
    const REMEDY: &str = "see that `nvidia-smi` works here, and that engine.gpu names the card";
    let wanted = engines::track(config)
        .ok()
        .and_then(|track| track.gpu.as_ref());
    if wanted.is_none() && config.sandbox.device == DeviceKind::Cpu {
        return Err(skipped("everything runs on the CPU"));
    } else if wanted.is_none() && config.sandbox.node().is_some() {
        return Err(skipped("the GPUs are in the cluster"));
    }
    let gpu = Gpu::open(&config.engine.gpu).await.or_remedy(REMEDY)?;
    let free_mib = gpu.reading().await.or_remedy(REMEDY)?.free_mib;
    match wanted.filter(|wanted| **wanted != gpu.name) {
        Some(wanted) => Err(failed(
            format!(
                "it is {:?}, and the engine track needs {wanted:?}",
                gpu.name
            ),
            "name that card in engine.gpu",
        )),
        None => Ok(format!(
            "{}, driver {}, {free_mib} MiB free",
            gpu.name, gpu.driver
        )),
    }
}

/// Our own runner stands in for an engine, since no miner's image may run unreviewed.
pub async fn under_engine_runtime(config: &Config) -> Finding {
    let track = engines::track(config)?;
    track
        .gpu
        .as_ref()
        .ok_or(skipped("the track's engines get no GPU"))?;
    let gpu = Gpu::open(&config.engine.gpu)
        .await
        .map_err(|_| skipped("it needs the GPU"))?;
    let _lock = gpu_lock(config).await?;
    let settings = SandboxSettings {
        device: DeviceKind::Cuda,
        gpu: gpu.uuid.clone(),
        runner: config.sandbox.runner.clone(),
        image: config
            .sandbox
            .docker_image()
            .filter(|_| config.sandbox.device == DeviceKind::Cuda),
        runtime: config.engine_host(track).runtime,
        ..Default::default()
    };
    // Engines bring their own cuBLAS, so a host that runs no model on the GPU need not have one.
    let sandbox = Sandbox::open(&settings, &doctor_label(config))
        .await
        .map_err(|error| {
            let detail = format!(
                "there is no CUDA runner image to try it with: {}",
                error_chain(&error)
            );
            warning(
                detail,
                "install CUDA's libraries as docs/owner/install.md says",
            )
        })?;
    let card = runner::card(&sandbox).await.or_remedy(CUDA_REMEDY)?;
    answer_sample(config, &sandbox, CUDA_REMEDY).await?;
    let runtime = settings
        .runtime
        .as_deref()
        .unwrap_or("Docker's default runtime");
    Ok(format!(
        "under {runtime}, a model answers on {}",
        describe_device(card.as_ref())
    ))
}
