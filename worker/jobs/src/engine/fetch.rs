//! A committed image's admission apart from its measurement: for its review, and so that one pull
//! serves all its runs.

use std::time::Duration;

use bollard::Docker;
use reax_common::text::error_chain;
use reax_rules::Blamed;
use reax_rules::engine::Screened;

use super::executor::{ImageJob, ScreenReport};
use super::image::{Candidate, DockerImages, FetchDepth, Images, KeptImages};
use super::job::HostSettings;
use super::launch::Workdir;
use super::snapshots::Snapshots;
use crate::sandbox::{Sandbox, image};

/// What an admission needs of this machine. Any failure to get it is the host's.
struct Bench<'a> {
    job: &'a ImageJob,
    docker: Docker,
    workdir: Workdir,
    snapshots: Snapshots,
}

pub async fn screen(job: &ImageJob) -> Result<ScreenReport, Blamed> {
    let bench = Bench::open(job).await?;
    let Candidate {
        declared,
        notes,
        files,
        labels,
        links,
        parents,
        ownership,
        ..
    } = bench.admit(FetchDepth::Screened).await?;
    let facts = Screened {
        declared,
        notes,
        parents,
        ownership,
    };
    Ok(ScreenReport {
        facts,
        files,
        labels,
        links,
    })
}

pub async fn pull(job: &ImageJob) -> Result<(), Blamed> {
    let bench = Bench::open(job).await?;
    let docker = &bench.docker;
    let docker_images = DockerImages {
        docker,
        rules: &job.rules,
        pull: job.host.pull,
    };
    for model in &job.track.models {
        docker_images.reference(&model.reference).await?;
    }
    // Without a registry the images are the owner's, and none is ours to keep or to remove.
    if !job.host.pull {
        return bench.admit(FetchDepth::Pulled).await.map(drop);
    }
    let owner = &bench.workdir.owner();
    let kept = KeptImages { docker, owner };
    let digest = &job.commitment.image.digest;
    if kept.find(digest).await?.is_none() {
        let candidate = bench.admit(FetchDepth::Pulled).await?;
        kept.add(digest, &candidate.id).await?;
    }
    Ok(())
}

impl<'a> Bench<'a> {
    async fn open(job: &'a ImageJob) -> Result<Self, Blamed> {
        let docker = image::connect().await;
        let docker = docker.map_err(|error| Blamed::host(error_chain(&error)))?;
        let workdir = open_workdir(&job.host).await?;
        Ok(Self {
            snapshots: Snapshots::check(&job.host, &workdir).await?,
            job,
            docker,
            workdir,
        })
    }

    async fn admit(&self, depth: FetchDepth) -> Result<Candidate, Blamed> {
        let ImageJob {
            host,
            rules,
            track,
            commitment,
        } = self.job;
        let sandbox = Sandbox::open(&host.sandbox, &self.workdir.owner()).await;
        let images = Images {
            docker: &self.docker,
            sandbox: &sandbox.map_err(|error| Blamed::host(error_chain(&error)))?,
            rules,
            track,
            pull: host.pull,
            workdir: self.workdir.path(),
        };
        let limit_s = match depth {
            FetchDepth::Screened => rules.screen_s(),
            _ => rules.screen_s().saturating_add(rules.pull_s),
        };
        let are_listed = self.snapshots.are_listed();
        let admission = images.admit_entry(commitment, &host.snapshots, are_listed, depth);
        let admitted = within(limit_s, admission).await;
        admitted.map_err(|failure| self.snapshots.excuse(failure))
    }
}

pub async fn open_workdir(host: &HostSettings) -> Result<Workdir, Blamed> {
    let unusable = |error| Blamed::host(format!("cannot use {}: {error}", host.workdir.display()));
    Workdir::open(&host.workdir).await.map_err(unusable)
}

/// A failure shows when the job itself opens the folder.
pub async fn wait_for_workdir(host: &HostSettings) {
    if Workdir::was_used(&host.workdir) {
        Workdir::open(&host.workdir).await.ok();
    }
}

/// Holds a job to the time that the scheduler has planned for it. Each of its steps has a shorter
/// limit of its own, which also says whose fault a timeout is.
pub async fn within<T>(
    limit_s: u32,
    work: impl Future<Output = Result<T, Blamed>>,
) -> Result<T, Blamed> {
    let ended = tokio::time::timeout(Duration::from_secs(limit_s.into()), work).await;
    ended.unwrap_or_else(|_| Err(Blamed::unknown(format!("it took over {limit_s} s"))))
}
