//! One evaluation: the checks before anything runs, then a session for each declared model.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use reax_common::text::error_chain;
use reax_rules::Blamed;
use reax_rules::engine::{Params, TrackModel};

use super::image::{Images, KeptImages};
use super::job::{EngineJob, Mode, Part, Report};
use super::launch::Launcher;
use super::preflight::{Host, Shortfalls};
use super::session::{self, Setup, Workload};
use super::snapshots::Snapshots;
use crate::sandbox::Sandbox;

/// What an evaluation may take beyond its models' budgets.
const SPARE_TIME_S: f64 = 900.0;

/// The image, or the stand-in command's key, of each engine that is to run.
struct Lineup {
    candidate: String,
    /// By model name.
    references: BTreeMap<String, String>,
}

#[tracing::instrument(skip_all, fields(image = %format_args!("{:.12}", job.candidate.digest.as_str())))]
pub async fn evaluate(job: &EngineJob<'_>) -> Report {
    let mut report = Report::default();
    report.failure = run(job, &mut report).await.err();
    report
}

async fn run(job: &EngineJob<'_>, report: &mut Report) -> Result<(), Blamed> {
    let mut shortfalls = Shortfalls {
        mode: job.mode,
        unmeasured: &mut report.unmeasured,
    };
    let host = Host::prepare(job, &mut shortfalls).await?;
    if job.mode == Mode::Preview {
        return admit_and_measure(job, &host, report).await;
    }
    let snapshots = Snapshots::check(job.host, &host.workdir).await?;
    let measured = admit_and_measure(job, &host, report).await;
    measured.map_err(|failure| snapshots.excuse(failure))
}

async fn admit_and_measure(
    job: &EngineJob<'_>,
    host: &Host,
    report: &mut Report,
) -> Result<(), Blamed> {
    let mut shortfalls = Shortfalls {
        mode: job.mode,
        unmeasured: &mut report.unmeasured,
    };
    let sandbox;
    let images = match &host.launcher {
        Launcher::Processes(_) => None,
        Launcher::Docker(containers) => {
            let opened = Sandbox::open(&job.host.sandbox, &containers.owner).await;
            sandbox = opened.map_err(|error| Blamed::host(error_chain(&error)))?;
            Some(Images {
                docker: &containers.docker,
                sandbox: &sandbox,
                rules: job.rules,
                track: job.track,
                pull: job.host.pull,
                workdir: host.workdir.path(),
            })
        }
    };
    let mut lineup = Lineup {
        candidate: job.candidate.to_string(),
        references: BTreeMap::new(),
    };
    // Kept to the end, since dropping it removes a pulled image.
    let mut admitted;
    if let Some((declared, images)) = job.pulled_with.zip(images.as_ref()) {
        report.declared = job.models.unwrap_or(declared).to_vec();
        lineup.candidate = pulled_id(job, images, &host.workdir.owner()).await?;
    } else if let Some(images) = &images {
        admitted = images
            .admit(job.candidate, job.hotkey, job.models, &job.host.snapshots)
            .await?;
        report.declared = admitted.declared.clone();
        report.notes = admitted.notes.clone();
        report.files = std::mem::take(&mut admitted.files);
        lineup.candidate = admitted.id.clone();
    } else {
        let all = || {
            job.track
                .models
                .iter()
                .map(|model| model.name.clone())
                .collect()
        };
        report.declared = job.models.map_or_else(all, <[_]>::to_vec);
    }
    for model in declared(job, &report.declared) {
        shortfalls.check_holdout(job, model)?;
        if !job.host.snapshots.contains_key(&model.name) {
            report.lacks_weights = true;
            return Err(Blamed::host(format!(
                "no weights are given for {}",
                model.name
            )));
        }
        let reference = match &images {
            Some(images) => images.reference(&model.reference).await?,
            None => model.reference.to_string(),
        };
        lineup.references.insert(model.name.clone(), reference);
    }
    measure(job, host, &lineup, report).await
}

async fn pulled_id(
    job: &EngineJob<'_>,
    images: &Images<'_>,
    owner: &str,
) -> Result<String, Blamed> {
    let id = if images.pull {
        let docker = images.docker;
        KeptImages { docker, owner }
            .find(&job.candidate.digest)
            .await?
    } else {
        let local = images.docker_images().find(job.candidate).await;
        let local = local.map_err(|error| Blamed::host(error.to_string()))?;
        local.map(|local| local.id)
    };
    id.ok_or_else(|| Blamed::host("Docker has lost the image since it was pulled"))
}

fn declared<'a>(job: &EngineJob<'a>, names: &[String]) -> Vec<&'a TrackModel> {
    job.track
        .models
        .iter()
        .filter(|model| names.contains(&model.name))
        .collect()
}

async fn measure(
    job: &EngineJob<'_>,
    host: &Host,
    lineup: &Lineup,
    report: &mut Report,
) -> Result<(), Blamed> {
    let start = Instant::now();
    let models = declared(job, &report.declared);
    let bars = [&[job.track.min_score()], job.bars].concat();
    // The worker measures a composite in one job for each model.
    let is_lone = job.pulled_with.map_or(models.len(), <[_]>::len) == 1;
    let session = async |model: &TrackModel, part: &mut Part| {
        // A lone model's score decides the whole, so the whole's bars can be put in its terms.
        let own_bars = bars
            .iter()
            .filter(|_| is_lone)
            .map(|bar| bar.powf(model.weight.recip()));
        let earlier = usize::from(!part.ratios.0.is_empty());
        let setup = Setup {
            mode: job.mode,
            host,
            model,
            snapshot: &job.host.snapshots[&model.name],
            reference: &lineup.references[&model.name],
            candidate: &lineup.candidate,
            holdout: job.holdout,
            seed: job.seed,
            name: format!("{:.12}", job.candidate.digest.as_str()),
            earlier,
            workload: Workload::new(job.seed, model, earlier),
            bars: own_bars.chain(job.track.floor(model)).collect(),
        };
        let measured = session::measure(&setup, part).await;
        let measured = measured.and(host.confirm_all_stopped().await);
        part.failure = measured.and_then(|()| check_floor(job, model, part)).err();
        match &part.failure {
            Some(failure) if job.track.is_composite() => Err(failure.clone().within(&model.name)),
            failure => failure.clone().map_or(Ok(()), Err),
        }
    };
    for model in &models {
        let ratios = job.earlier.cloned().unwrap_or_default();
        let part = Part {
            model: model.name.clone(),
            weight: model.weight,
            ratios,
            ..Part::default()
        };
        session(model, report.parts.push_mut(part)).await?;
    }

    // The whole's interval is known only now. The model that widens it most gets a second session.
    let allowed_s = SPARE_TIME_S
        + models
            .iter()
            .map(|model| model.params.eval_budget_s)
            .sum::<f64>();
    let is_close = report
        .estimate()
        .is_some_and(|estimate| estimate.straddles(&bars));
    let spread = |part: &Part| part.weight.powi(2) * part.ratios.variance();
    let noisiest = models
        .iter()
        .zip(&mut report.parts)
        .max_by(|a, b| spread(a.1).total_cmp(&spread(b.1)));
    match noisiest {
        Some((model, part))
            if is_close
                && models.len() > 1
                && part.ratios.0.len() == Params::PAIRS
                && start.elapsed()
                    < Duration::from_secs_f64(allowed_s - model.params.eval_budget_s) =>
        {
            tracing::info!("too close to a bar to say; measuring {} again", model.name);
            session(model, part).await
        }
        _ => Ok(()),
    }
}

fn check_floor(job: &EngineJob, model: &TrackModel, part: &Part) -> Result<(), Blamed> {
    let score = part.ratios.estimate().score;
    match job.track.floor(model).filter(|&floor| score < floor) {
        Some(floor) => Err(Blamed::miner(format!(
            "the score {score:.4} is under the floor of {floor:.4}; leave this model out of the models label"
        ))),
        None => Ok(()),
    }
}
