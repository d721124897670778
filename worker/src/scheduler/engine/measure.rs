//! One run of a session: one model of one image, measured officially.

use jiff::Timestamp;
use reax_jobs::engine::{RunJob, RunReport, wait_for_workdir};
use reax_rules::Blamed;
use reax_rules::engine::{Figures, LogRatios, Run};
use reax_store::Private;
use reax_store::notes::{HoldoutSpeedup, RefusedItems};
use sealed_pools::DrawSeed;

use super::admit::image_job;
use crate::scheduler::blocked::{Cause, EngineTaskError};
use crate::scheduler::context::Context;

/// Stores what the run has learnt of the holdout, and gives what may be published.
#[tracing::instrument(skip_all, fields(entry = run.entry.0, model = run.model))]
pub async fn measure(
    context: &Context,
    at: Timestamp,
    run: &Run,
    limit_s: u32,
) -> Result<Result<(LogRatios, Figures), Blamed>, Cause> {
    let (job, refused_name) = run_job(context, at, run, limit_s)?;
    let mut refused = RefusedItems(job.refused_items.clone());
    let is_own = context.state().engine.session_of(run.entry).is_some();
    tracing::info!("engine session {}: measuring {}", run.session, run.model);
    let machine = &context.machine;
    // A preview or a rebuild may have the folder. Draws go on while this waits, and not once it has the host.
    wait_for_workdir(&job.image.host).await;
    let RunReport {
        measured,
        holdout_speedup,
        refused_items,
    } = machine.alone(machine.engines.measure(job)).await?;
    if !refused_items.is_empty() {
        refused.0.extend(refused_items);
        context.commit(Private::set_note(&refused_name, &refused))?;
    }
    if let Some(speedup) = holdout_speedup.filter(|speedup| is_own && speedup.is_finite()) {
        let name = HoldoutSpeedup::name(run.session, &run.model);
        context.commit(Private::set_note(&name, &HoldoutSpeedup(speedup)))?;
    }
    Ok(measured)
}

/// Also gives the name of the note of the items that this model's reference refuses.
fn run_job(
    context: &Context,
    at: Timestamp,
    run: &Run,
    limit_s: u32,
) -> Result<(RunJob, String), Cause> {
    let image = image_job(context, at, run.entry)?;
    let state = context.state();
    let competition = &state.engine;
    let model = (image.track.models.iter()).find(|model| model.name == run.model);
    let (Some(block_hash), Some(session), Some(entry), Some(model)) = (
        (competition.batch.as_ref()).and_then(|batch| batch.block_hash.as_ref()),
        &competition.session,
        competition.entries.get(&run.entry),
        model,
    ) else {
        return Err(EngineTaskError::Missing.into());
    };
    // A parent's run has its child's session, and so its items. No draw's hash starts like this.
    let purpose = format!("engine {block_hash}");
    let mut parts = session.parts.iter();
    let first_run = parts.find(|part| run.is_repeat && part.model == run.model);
    // Only a lone model's score decides the whole. The rules order a composite's further pairs.
    let is_lone = run.entry == session.entry && entry.declared().len() == 1;
    let refused_name = RefusedItems::name(model);
    let refused: RefusedItems = context.store().note(&refused_name)?.unwrap_or_default();
    let job = RunJob {
        declared: entry.declared().to_vec(),
        model: run.model.clone(),
        seed: DrawSeed::derive(&context.secret, &purpose, session.number.into()),
        bars: match is_lone {
            true => competition.deciding_scores(entry, &image.track),
            false => Vec::new(),
        },
        earlier: first_run.map(|part| part.ratios.clone()),
        holdout: context.config().engine.holdout.clone(),
        refused_items: refused.0,
        limit_s,
        image,
    };
    Ok((job, refused_name))
}
