//! The machine: Docker, the sandbox, the disks and the clock.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use bollard::models::SystemInfo;
use indicatif::HumanBytes;
use jiff::{SignedDuration, Timestamp};
use reax_jobs::engine::runtime_shortfall;
use reax_jobs::model::{runner, samples};
use reax_jobs::model_files::folder::{free_bytes, nearest_existing};
use reax_jobs::sandbox::{Sandbox, image};
use reax_protocol::probe::Attempt;
use reax_rules::model::SandboxKind;
use reax_rules::model::admission::MAX_DOWNLOAD_GIB;
use reax_store::{LogEntry, StoreError};

use super::finding::{CUDA_REMEDY, CheckProblem, Finding, OrRemedy, failed, skipped, warning};
use super::{engines, folder};
use crate::config::Config;
use crate::config::paths::{self, Lock};
use crate::scheduler::open_sandbox;

const START_DOCKER: &str = "start Docker, add this user to the group `docker`, or set DOCKER_HOST";
const MIN_STORE_BYTES: u64 = 256 << 20;
const GPU_WAIT: Duration = Duration::from_secs(5);

async fn engine_info(config: &Config) -> Result<SystemInfo, CheckProblem> {
    if config.sandbox.kind != SandboxKind::Docker && !config.engine.enabled {
        return Err(skipped("this sandbox needs no Docker"));
    }
    image::connect()
        .await
        .or_remedy(START_DOCKER)?
        .info()
        .await
        .or_remedy(START_DOCKER)
}

pub async fn docker(config: &Config) -> Finding {
    let info = engine_info(config).await?;
    if info.memory_limit == Some(false) || info.pids_limit == Some(false) {
        let remedy = "turn on the memory and pids controllers of the kernel's cgroups";
        return Err(failed(
            "it cannot limit a container's memory and processes",
            remedy,
        ));
    }
    Ok(format!(
        "version {}",
        info.server_version.unwrap_or_default()
    ))
}

pub async fn runtime(config: &Config) -> Finding {
    const REMEDY: &str = "install it, register it in /etc/docker/daemon.json, and restart Docker";
    let info = engine_info(config)
        .await
        .map_err(|_| skipped("it needs Docker"))?;
    let host = engines::track(config)
        .ok()
        .map(|track| (track, config.engine_host(track).runtime));
    let of_models = config
        .sandbox
        .runtime
        .as_ref()
        .filter(|_| config.sandbox.kind == SandboxKind::Docker);
    let chosen: Vec<_> = of_models
        .into_iter()
        .chain(host.iter().flat_map(|(_, runtime)| runtime))
        .collect();
    if let Some(name) = chosen.iter().find(|name| {
        !info
            .runtimes
            .iter()
            .any(|runtimes| runtimes.contains_key(**name))
    }) {
        return Err(failed(format!("Docker has no runtime {name}"), REMEDY));
    } else if let Some(why) = host
        .as_ref()
        .and_then(|(track, runtime)| runtime_shortfall(&info, track, runtime.as_ref()))
    {
        return Err(failed(why, REMEDY));
    }
    Ok(chosen
        .last()
        .copied()
        .or(info.default_runtime.as_ref())
        .cloned()
        .unwrap_or_default())
}

/// Even a small run would spoil a timing on the same card.
pub async fn gpu_lock(config: &Config) -> Result<File, CheckProblem> {
    let lock = tokio::time::timeout(GPU_WAIT, paths::wait_for(config, Lock::Gpu)).await;
    let lock = lock.map_err(|_| skipped("the worker is in a task; try again when it is idle"))?;
    lock.or_remedy("run this as the user who owns the worker's folder")
}

pub fn doctor_label(config: &Config) -> String {
    format!("{}-doctor", paths::container_label(config))
}

pub async fn answer_sample(
    config: &Config,
    sandbox: &Sandbox,
    remedy: &str,
) -> Result<(), CheckProblem> {
    const NO_SPACE: &str = "make room in the worker's folder";
    let dir = tempfile::tempdir_in(paths::mountable_dir(config)).or_remedy(NO_SPACE)?;
    let model = dir.path().join("sample");
    samples::write(samples::EXPERT, &model).or_remedy(NO_SPACE)?;
    runner::control(sandbox, &model).await.or_remedy(remedy)
}

pub async fn sandbox(config: &Config) -> Finding {
    const REMEDY: &str =
        "check the settings under [sandbox]; docs/owner/install.md says how to build the images";
    if config.sandbox.kind == SandboxKind::Kubernetes {
        check_screen(config).await?;
        return Err(skipped("models run in the cluster"));
    }
    let _lock = gpu_lock(config).await?;
    let owner = doctor_label(config);
    let sandbox = open_sandbox(config, &owner).await.or_remedy(REMEDY)?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).or_remedy("bring loopback up")?;
    // A container has a loopback of its own even with a network, so its routes are looked at too.
    let attempts = [
        Attempt::ConnectTcp(listener.local_addr().or_remedy(REMEDY)?),
        Attempt::Read("/proc/net/route".into()),
    ];
    let outcomes = runner::probe(&sandbox, None, &attempts)
        .await
        .or_remedy(REMEDY)?;
    let has_route = config.sandbox.kind == SandboxKind::Docker
        && outcomes[1]
            .as_ref()
            .is_ok_and(|routes| routes.lines().count() > 1);
    if outcomes[0].is_ok() || has_route {
        return Err(failed("the runner has a network", REMEDY));
    }
    check_screen(config).await?;
    let sandboxes = sandbox.for_each_card(&owner).await.or_remedy(REMEDY)?;
    let mut devices = Vec::new();
    for sandbox in &sandboxes {
        let card = runner::card(sandbox).await.or_remedy(CUDA_REMEDY)?;
        let remedy = if card.is_some() { CUDA_REMEDY } else { REMEDY };
        answer_sample(config, sandbox, remedy).await?;
        devices.push(runner::describe_device(card.as_ref()));
    }
    Ok(format!(
        "a model answers on {}, and reaches neither the secret nor the network",
        devices.join(" and on ")
    ))
}

/// The sandbox that lists the layers of engines.
async fn check_screen(config: &Config) -> Result<(), CheckProblem> {
    const REMEDY: &str = "name a runner image in engine.screen_image";
    let Ok(track) = engines::track(config) else {
        return Ok(());
    };
    if image::connect().await.is_err() {
        return Err(failed(
            "the engine track needs Docker, whatever the models run in",
            START_DOCKER,
        ));
    }
    let screen = Sandbox::open(&config.engine_host(track).sandbox, &doctor_label(config))
        .await
        .or_remedy(REMEDY)?;
    let outcomes = runner::probe(&screen, None, &[Attempt::Identity]).await;
    outcomes.map(drop).or_remedy(REMEDY)
}

pub fn disk(config: &Config) -> Finding {
    let free = |path: &Path| free_bytes(nearest_existing(path)).or_remedy("mount the disk");
    let store = free(&config.dir)?;
    let cache = free(&config.models.cache)?;
    let detail = format!(
        "{} free for the store, {} for the cache",
        HumanBytes(store),
        HumanBytes(cache)
    );
    let floor = config.models.min_free_gib.bytes();
    if store < MIN_STORE_BYTES || (config.models.hub && cache < floor) {
        Err(failed(detail, "make room, or lower models.cache_gib"))
    } else if config.models.hub && cache < floor.saturating_add(MAX_DOWNLOAD_GIB << 30) {
        Err(warning(
            detail,
            format!("a model may have {MAX_DOWNLOAD_GIB} GiB; put models.cache on a larger disk"),
        ))
    } else {
        Ok(detail)
    }
}

pub fn clock(config: &Config) -> Finding {
    const REMEDY: &str = "turn on time synchronisation: `timedatectl set-ntp true`";
    let now = Timestamp::now();
    let mut logged = Timestamp::MIN;
    if let Ok(store) = folder::open(config) {
        let last = store.log_length().unwrap_or(0).saturating_sub(1);
        // The check of the store reports a log that cannot be read.
        store
            .read_log(last, |line| {
                logged = LogEntry::of_line(line)?.at;
                Ok::<_, StoreError>(())
            })
            .ok();
    }
    if logged > now + SignedDuration::from_mins(1) {
        return Err(failed(
            format!("it is {now:.0}, before the log's last entry of {logged:.0}"),
            format!(
                "{REMEDY}; if the clock was ahead and is right now, run `reax-worker confirm clock`"
            ),
        ));
    }
    // SAFETY: all zeros is a valid `timex`, with which the call only reads the kernel's state.
    match unsafe { libc::adjtimex(&mut std::mem::zeroed()) } {
        libc::TIME_ERROR => Err(warning(
            format!("it is {now:.0}, and nothing keeps it right"),
            REMEDY,
        )),
        ..0 => Err(skipped(
            "the kernel does not say whether it is synchronised",
        )),
        _ => Ok(format!("it is {now:.0}, and synchronised")),
    }
}
