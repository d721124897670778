//! One run of a session: one model of one image, measured officially.

use jiff::Timestamp;
use reax_common::text::error_chain;
use reax_jobs::engine::image::{Candidate, FetchDepth};
use reax_jobs::engine::{
    EngineJob, EngineSettings, HostSettings, Mode, Part, evaluate, fetch, geometric_mean,
};
use reax_jobs::on_own_thread;
use reax_rules::Blamed;
use reax_rules::engine::{Commitment, EngineRules, Figures, LogRatios, Run, Track};
use sealed_pools::DrawSeed;

use super::limits::{active_track, within};
use crate::scheduler::blocked::{Cause, EngineTaskError};
use crate::scheduler::context::Context;

pub type Measured = Result<(LogRatios, Figures), Blamed>;

/// All that a run needs, so that it can go to another thread.
struct Measurement {
    settings: EngineSettings,
    host: HostSettings,
    rules: EngineRules,
    track: Track,
    commitment: Commitment,
    model: String,
    seed: DrawSeed,
    bars: Vec<f64>,
    earlier: Option<LogRatios>,
}

/// Also gives the image back, for the later runs of its session.
#[tracing::instrument(skip_all, fields(entry = run.entry.0, model = run.model))]
pub async fn measure(
    context: &Context,
    mut image: Option<Candidate>,
    at: Timestamp,
    run: &Run,
    limit_s: u32,
) -> Result<(Measured, Option<Candidate>), Cause> {
    let measurement = Measurement::of(context, at, run)?;
    let job = on_own_thread(move || async move {
        let measured = within(limit_s, measurement.run(&mut image)).await;
        (measured, image)
    });
    Ok(context.machine.alone(job).await?)
}

impl Measurement {
    fn of(context: &Context, at: Timestamp, run: &Run) -> Result<Self, EngineTaskError> {
        let config = context.config();
        let (rules, track) = active_track(&config.rulebook, at)?;
        let state = context.state();
        let competition = &state.engine;
        let (Some(batch), Some(session), Some(entry)) = (
            &competition.batch,
            &competition.session,
            competition.entries.get(&run.entry),
        ) else {
            return Err(EngineTaskError::Missing);
        };
        // A parent's run has its child's session, and so its items. No draw's hash starts like this.
        let purpose = format!("engine {}", batch.block_hash);
        let mut parts = session.parts.iter();
        let first_run = parts.find(|part| run.is_repeat && part.model == run.model);
        // Only a lone model's score decides the whole. The rules order a composite's further pairs.
        let is_lone = run.entry == session.entry && entry.declared().len() == 1;
        tracing::info!("engine session {}: measuring {}", session.number, run.model);
        Ok(Self {
            settings: config.engine.clone(),
            host: config.engine_host(&track),
            commitment: entry.commitment.clone(),
            model: run.model.clone(),
            seed: DrawSeed::derive(&context.secret, &purpose, session.number.into()),
            bars: match is_lone {
                true => competition.deciding_scores(entry, &track),
                false => Vec::new(),
            },
            earlier: first_run.map(|part| part.ratios.clone()),
            rules,
            track,
        })
    }

    async fn run(&self, image: &mut Option<Candidate>) -> Measured {
        let Self {
            host,
            rules,
            track,
            commitment,
            ..
        } = self;
        let holdout = self.settings.read_holdout();
        let holdout = holdout.map_err(|error| Blamed::host(error_chain(&error)))?;
        // It is pulled again if Docker has lost it.
        let fetched = fetch(
            host,
            rules,
            track,
            commitment,
            FetchDepth::Pulled,
            image.take(),
        )
        .await?;
        let job = EngineJob {
            mode: Mode::Official,
            host,
            rules,
            track,
            candidate: &commitment.image,
            hotkey: Some(&commitment.hotkey),
            models: Some(std::slice::from_ref(&self.model)),
            holdout: holdout.as_ref(),
            seed: &self.seed,
            bars: &self.bars,
            fetched: Some(image.insert(fetched)),
            earlier: self.earlier.as_ref(),
        };
        let mut report = evaluate(&job).await;
        let part = report.failure.map_or(Ok(report.parts.pop()), Err)?;
        let mut part = part.ok_or_else(|| Blamed::host("no model was measured"))?;
        part.ratios
            .0
            .drain(..self.earlier.as_ref().map_or(0, |earlier| earlier.0.len()));
        Ok((part.ratios.clone(), figures(&part)))
    }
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
