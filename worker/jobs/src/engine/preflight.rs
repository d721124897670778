//! Checks whether this host is as the track demands, before any miner's image is touched.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::models::SystemInfo;
use reax_common::text::error_chain;
use reax_rules::Blamed;
use reax_rules::engine::{Track, TrackModel};
use sealed_pools::engine::HoldoutItem;
use sha2::{Digest, Sha256};

use super::fetch::open_workdir;
use super::gpu::{Gpu, Reading};
use super::job::{EngineJob, Mode};
use super::launch::{Containers, Launcher, Workdir};
use crate::sandbox::{image, remove_leftovers};

const GVISOR: &str = "runsc";
const GVISOR_FLAGS: [&str; 4] = [
    "--network=none",
    "--nvproxy",
    "--nvproxy-allowed-driver-capabilities=compute,utility",
    "--host-uds=create",
];
/// An engine's memory takes a moment to come free.
const IDLE_WAIT: Duration = Duration::from_secs(10);

/// What engines are run with.
pub struct Host {
    pub launcher: Launcher,
    pub workdir: Workdir,
    pub pins: PathBuf,
    pub gpu: Option<Gpu>,
    /// Whether the GPU's use can be put down to our engines.
    pub gpu_is_ours: bool,
}

/// What falls short of the track's demands: the end of an official measurement, a note in a preview.
pub struct Shortfalls<'a> {
    pub mode: Mode,
    pub unmeasured: &'a mut Vec<String>,
}

impl Shortfalls<'_> {
    pub fn add(&mut self, what: &str, why: impl AsRef<str>) -> Result<(), Blamed> {
        if self.mode == Mode::Official {
            return Err(Blamed::host(why.as_ref()));
        }
        self.unmeasured.push(format!("{what}: {}", why.as_ref()));
        Ok(())
    }

    pub fn check_holdout(&mut self, job: &EngineJob, model: &TrackModel) -> Result<(), Blamed> {
        let fitting = job
            .holdout
            .map(|holdout| holdout.fitting(model.vision, model.max_options));
        let what = format!("the holdout of {}", model.name);
        match fitting {
            _ if !job.track.requires_holdout => Ok(()),
            None => self.add(
                &what,
                "the track requires a holdout file, and none is given",
            ),
            Some(items) => {
                holdout_shortfall(&items, model).map_or(Ok(()), |why| self.add(&what, why))
            }
        }
    }
}

impl Host {
    pub async fn prepare(
        job: &EngineJob<'_>,
        shortfalls: &mut Shortfalls<'_>,
    ) -> Result<Self, Blamed> {
        let settings = job.host;
        let track = job.track;
        let workdir = open_workdir(settings).await?;
        let launcher = match &settings.commands {
            Some(commands) => {
                shortfalls.add(
                    "the image checks and the container",
                    "plain processes stand in for images",
                )?;
                Launcher::Processes(commands.clone())
            }
            None => Launcher::Docker(containers(job, &workdir, shortfalls).await?),
        };
        let pins = settings.pins.clone().unwrap_or_else(|| workdir.empty());
        if let Some(name) = wrong_pin(track, &pins) {
            shortfalls.add(
                "the kernel tuning pins",
                format!("the pin {name} is missing or differs"),
            )?;
        }
        let mut host = Self {
            launcher,
            workdir,
            pins,
            gpu: None,
            gpu_is_ours: false,
        };
        let Some(wanted) = &track.gpu else {
            return Ok(host);
        };
        match Gpu::open(&settings.gpu).await {
            Err(error) => {
                shortfalls.add("GPU memory, and GPU use while paused", error.to_string())?
            }
            Ok(gpu) => {
                if gpu.name != *wanted {
                    shortfalls.add(
                        "the track's card",
                        format!("the GPU is {:?}, not {wanted:?}", gpu.name),
                    )?;
                }
                host.gpu_is_ours = is_free(&gpu, track, shortfalls).await?;
                host.gpu = Some(gpu);
            }
        }
        Ok(host)
    }

    /// An engine that outlives its kill may have shared the card with any of the session's runs.
    pub async fn confirm_all_stopped(&self) -> Result<(), Blamed> {
        let Launcher::Docker(Containers { docker, owner, .. }) = &self.launcher else {
            return Ok(());
        };
        remove_leftovers(docker, owner)
            .await
            .map_err(|error| host_fault("an engine does not stop", error))
    }

    /// Whether the host has failed, which would explain any failure of an engine.
    pub async fn check(&self) -> Result<(), Blamed> {
        self.launcher
            .check()
            .await
            .map_err(|failure| Blamed::host(failure.to_string()))?;
        match &self.gpu {
            Some(gpu) => gpu
                .reading()
                .await
                .map(drop)
                .map_err(|error| Blamed::host(error.to_string())),
            None => Ok(()),
        }
    }
}

async fn containers(
    job: &EngineJob<'_>,
    workdir: &Workdir,
    shortfalls: &mut Shortfalls<'_>,
) -> Result<Containers, Blamed> {
    let docker = image::connect()
        .await
        .map_err(|error| Blamed::host(error_chain(&error)))?;
    let info = docker
        .info()
        .await
        .map_err(|error| host_fault("the Docker engine failed", error))?;
    // Before the GPU is looked at, since they would still hold its memory.
    let removed = remove_leftovers(&docker, &workdir.owner()).await;
    removed.map_err(|error| host_fault("cannot remove an earlier run's containers", error))?;
    if let Some(why) = runtime_shortfall(&info, job.track, job.host.runtime.as_ref()) {
        shortfalls.add("the track's runtime", why)?;
    }
    Ok(Containers {
        docker,
        owner: workdir.owner(),
        runtime: job.host.runtime.clone(),
        memory_bytes: job.host.memory_bytes,
        // Docker refuses a limit above the cores that it has.
        cpus: job.host.cpus.min(info.ncpu.unwrap_or(1) as f64),
    })
}

/// The items that the reference refuses are left out, as long as half of those needed remain.
pub fn holdout_shortfall(items: &[&HoldoutItem], model: &TrackModel) -> Option<String> {
    let wanted = model.params.holdout_items;
    let name = &model.name;
    let usable = items.iter().filter(|item| !item.is_left_out).count();
    if items.len() < wanted {
        let count = items.len();
        Some(format!(
            "the holdout has {count} of {wanted} items for {name}"
        ))
    } else if 2 * usable < wanted {
        Some(format!(
            "the reference of {name} refuses all but {usable} of the holdout's items"
        ))
    } else {
        None
    }
}

/// `chosen` is the runtime that engines would get, if not Docker's own.
pub fn runtime_shortfall(
    info: &SystemInfo,
    track: &Track,
    chosen: Option<&String>,
) -> Option<String> {
    let wanted = track.runtime.as_ref()?;
    let runtime = info
        .runtimes
        .as_ref()
        .and_then(|runtimes| runtimes.get(wanted));
    let flags = runtime
        .and_then(|runtime| runtime.runtime_args.as_deref())
        .unwrap_or_default();
    if chosen.or(info.default_runtime.as_ref()) != Some(wanted) || runtime.is_none() {
        return Some(format!("engines must run under {wanted}"));
    }
    (wanted == GVISOR && !has_gvisor_flags(flags)).then(|| {
        format!(
            "{GVISOR} must be registered with {}",
            GVISOR_FLAGS.join(" ")
        )
    })
}

/// The last setting of a flag wins, so a later and wider one must not pass.
fn has_gvisor_flags(flags: &[String]) -> bool {
    let name = |flag: &'_ str| {
        flag.split('=')
            .next()
            .map(|name| name.trim_start_matches('-').to_owned())
    };
    GVISOR_FLAGS.iter().all(|wanted| {
        let last = flags.iter().rfind(|flag| name(flag) == name(wanted));
        last.is_some_and(|flag| flag.trim_end_matches("=true") == *wanted)
    })
}

pub fn wrong_pin<'a>(track: &'a Track, folder: &Path) -> Option<&'a String> {
    let hash = |name| {
        std::fs::read(folder.join(name))
            .ok()
            .map(|content| hex::encode(Sha256::digest(content)))
    };
    let wrong = track
        .pins
        .iter()
        .find(|(name, digest)| hash(*name).as_deref() != Some(digest.as_str()));
    wrong.map(|(name, _)| name)
}

async fn is_free(
    gpu: &Gpu,
    track: &Track,
    shortfalls: &mut Shortfalls<'_>,
) -> Result<bool, Blamed> {
    let reading = gpu.wait_until(IDLE_WAIT, Reading::is_idle).await;
    let reading = reading.map_err(|error| Blamed::host(error.to_string()))?;
    let Reading {
        used_mib,
        free_mib,
        busy_percent,
        ..
    } = reading;
    if !reading.is_idle() {
        let why = format!("something else uses the GPU ({used_mib} MiB, {busy_percent} % busy)");
        shortfalls.add("GPU use while paused", why)?;
    }
    if free_mib < track.min_free_gpu_mib {
        let why = format!(
            "the GPU has {free_mib} MiB free, under {}",
            track.min_free_gpu_mib
        );
        shortfalls.add("the track's card", why)?;
    }
    Ok(reading.is_idle())
}

fn host_fault(what: &str, error: impl std::error::Error + 'static) -> Blamed {
    Blamed::host(format!("{what}: {}", error_chain(&error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gvisor_needs_each_flag_and_no_wider_one_after_it() {
        let with = |extra: &[&str]| {
            has_gvisor_flags(
                &GVISOR_FLAGS
                    .iter()
                    .chain(extra)
                    .map(|&flag| flag.into())
                    .collect::<Vec<_>>(),
            )
        };
        assert!(with(&[]) && with(&["--nvproxy=true", "--debug"]));
        assert!(!with(&["--host-uds=all"]) && !with(&["-network=host"]));
        assert!(!has_gvisor_flags(&["--nvproxy".into()]));
    }
}
