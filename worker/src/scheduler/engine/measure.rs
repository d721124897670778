//! One run of a session: one model of one image, measured officially.

use jiff::Timestamp;
use reax_common::text::error_chain;
use reax_jobs::engine::image::{Candidate, FetchDepth};
use reax_jobs::engine::{EngineJob, Mode, Part, evaluate, fetch, geometric_mean};
use reax_rules::Blamed;
use reax_rules::engine::{EntryId, Figures, LogRatios, Run};
use sealed_pools::DrawSeed;

use super::limits::{active_track, within};
use crate::scheduler::blocked::EngineTaskError;
use crate::scheduler::context::Context;

/// `pulled` keeps the image for the later runs of its session.
#[tracing::instrument(skip_all, fields(entry = run.entry.0, model = run.model))]
pub async fn measure(
    context: &Context,
    pulled: &mut Option<(EntryId, Candidate)>,
    at: Timestamp,
    run: &Run,
    limit_s: u32,
) -> Result<Result<(LogRatios, Figures), Blamed>, EngineTaskError> {
    let (rules, track) = active_track(&context.config.rulebook, at)?;
    let competition = &context.state().engine;
    let (Some(batch), Some(session), Some(entry)) = (
        &competition.batch,
        &competition.session,
        competition.entries.get(&run.entry),
    ) else {
        return Err(EngineTaskError::Missing);
    };
    // A parent's run has its child's session, and so its items. No draw's hash starts like this.
    let purpose = format!("engine {}", batch.block_hash);
    let seed = DrawSeed::derive(&context.secret, &purpose, session.number.into());
    let first_run = session
        .parts
        .iter()
        .find(|part| run.is_repeat && part.model == run.model);
    let earlier = first_run.map(|part| &part.ratios);
    // Only a lone model's score decides the whole. The rules order a composite's further pairs.
    let is_lone = run.entry == session.entry && entry.declared().len() == 1;
    let bars = if is_lone {
        competition.deciding_scores(entry, track)
    } else {
        Vec::new()
    };
    let host = context.config.engine_host(track);

    tracing::info!("engine session {}: measuring {}", session.number, run.model);

    let measurement = async {
        let holdout = context
            .config
            .engine
            .read_holdout()
            .map_err(|error| Blamed::host(error_chain(&error)))?;
        let kept = pulled
            .take()
            .filter(|(id, _)| *id == entry.id)
            .map(|(_, image)| image);
        let image = fetch(
            &host,
            rules,
            track,
            &entry.commitment,
            FetchDepth::Pulled,
            kept,
        )
        .await?;
        let (_, image) = pulled.insert((entry.id, image));
        let job = EngineJob {
            mode: Mode::Official,
            host: &host,
            rules,
            track,
            candidate: &entry.commitment.image,
            hotkey: Some(&entry.commitment.hotkey),
            models: Some(std::slice::from_ref(&run.model)),
            holdout: holdout.as_ref(),
            seed: &seed,
            bars: &bars,
            fetched: Some(image),
            earlier,
        };
        let mut report = evaluate(&job).await;
        let part = report.failure.map_or(Ok(report.parts.pop()), Err)?;
        let mut part = part.ok_or_else(|| Blamed::host("no model was measured"))?;
        part.ratios
            .0
            .drain(..earlier.map_or(0, |earlier| earlier.0.len()));
        Ok((part.ratios.clone(), figures(&part)))
    };
    Ok(within(limit_s, measurement).await)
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
