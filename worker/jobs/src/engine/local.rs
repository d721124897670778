//! The executor that screens and measures engines in this machine's Docker.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::FutureExt;
use reax_common::text::error_chain;
use reax_rules::engine::Figures;
use reax_rules::{Blamed, Digest};
use tokio::time::timeout;

use super::evaluate::evaluate;
use super::executor::{EngineExecutor, ImageJob, RunJob, RunReport, ScreenReport};
use super::fetch::{open_workdir, pull, screen, within};
use super::holdout::read_holdout;
use super::image::KeptImages;
use super::job::{EngineJob, Mode, Part, geometric_mean};
use super::launch::Workdir;
use crate::model::Pending;
use crate::on_own_thread;
use crate::sandbox::{SandboxError, image, remove_leftovers};

/// A preview may hold the work folder for much longer.
const TIDY_WAIT: Duration = Duration::from_secs(10);

pub struct LocalEngines;

impl EngineExecutor for LocalEngines {
    fn screen(&self, job: ImageJob) -> Pending<'_, Result<ScreenReport, Blamed>> {
        on_own_thread(move || async move { screen(&job).await }).boxed_local()
    }

    fn pull(&self, job: ImageJob) -> Pending<'_, Result<(), Blamed>> {
        on_own_thread(move || async move { pull(&job).await }).boxed_local()
    }

    fn measure(&self, job: RunJob) -> Pending<'_, RunReport> {
        let report = on_own_thread(move || async move {
            (measure(&job).await).unwrap_or_else(|failure| Err(failure).into())
        });
        report.boxed_local()
    }

    fn tidy(
        &self,
        workdir: PathBuf,
        kept: BTreeSet<Digest>,
    ) -> Pending<'_, Result<BTreeSet<Digest>, SandboxError>> {
        on_own_thread(move || async move { tidy(&workdir, &kept).await }).boxed_local()
    }
}

async fn measure(job: &RunJob) -> Result<RunReport, Blamed> {
    let ImageJob {
        host,
        rules,
        track,
        commitment,
    } = &job.image;
    let holdout = (job.holdout.as_deref()).map(|path| read_holdout(path, Mode::Official));
    let mut holdout = (holdout.transpose()).map_err(|error| Blamed::host(error_chain(&error)))?;
    if let Some(holdout) = &mut holdout {
        holdout.leave_out(&job.refused_items);
    }
    // The wait for a preview of the owner's is not the miner's time.
    drop(open_workdir(host).await?);
    let evaluation = EngineJob {
        mode: Mode::Official,
        host,
        rules,
        track,
        candidate: &commitment.image,
        hotkey: Some(&commitment.hotkey),
        models: Some(std::slice::from_ref(&job.model)),
        holdout: holdout.as_ref(),
        seed: &job.seed,
        bars: &job.bars,
        pulled_with: Some(&job.declared),
        earlier: job.earlier.as_ref(),
    };
    let mut report = within(job.limit_s, evaluate(&evaluation).map(Ok)).await?;
    let mut part = report.parts.pop().unwrap_or_default();
    let earlier_pairs = job.earlier.as_ref().map_or(0, |earlier| earlier.0.len());
    let figures = figures(&part);
    let measured = report.failure.map_or(Ok(()), Err).map(|()| {
        part.ratios.0.drain(..earlier_pairs);
        (part.ratios, figures)
    });
    Ok(RunReport {
        measured,
        holdout_speedup: part.holdout_speedup,
        refused_items: part.refused_items,
    })
}

/// JSON has no form for a number that is not finite, so the store could not give one back.
fn figures(part: &Part) -> Figures {
    let finite = |figure: Option<f64>| figure.filter(|figure| figure.is_finite());
    Figures {
        throughput: finite(Some(geometric_mean(&part.rates))),
        ref_throughput: finite(Some(geometric_mean(&part.reference_rates))),
        latency_p50_s: finite(part.latency_s),
        ref_latency_p50_s: finite(part.reference_latency_s),
        mean_distance: finite(Some(part.timed.mean_distance())),
        max_distance: finite(Some(part.timed.max_distance)),
        top_agreement: finite(Some(part.timed.top_agreement())),
        probe_max_distance: finite(part.probe_max_distance),
        determinism_max_distance: finite(part.determinism_max_distance),
        items: part.timed.items,
        memory_mib: part.memory_mib,
    }
}

async fn tidy(workdir: &Path, kept: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>, SandboxError> {
    if !Workdir::was_used(workdir) {
        return Ok(BTreeSet::new());
    }
    let opened = timeout(TIDY_WAIT, Workdir::open(workdir)).await;
    let workdir = opened.map_err(std::io::Error::from)??;
    let docker = &image::connect().await?;
    let owner = &workdir.owner();
    remove_leftovers(docker, owner).await?;
    Ok(KeptImages { docker, owner }.retain(kept).await?)
}
