//! Fetches a committed image: to screen it and store the list of its files, or to measure it.

use jiff::Timestamp;
use reax_api::Stage;
use reax_jobs::engine::{ImageJob, ScreenReport};
use reax_rules::Blamed;
use reax_rules::engine::{EntryId, Screened};
use reax_store::Private;
use reax_store::notes::ImageTexts;

use crate::scheduler::blocked::{Cause, EngineTaskError};
use crate::scheduler::context::Context;

#[tracing::instrument(name = "admit", skip_all, fields(entry = id.0))]
pub async fn admit_image(
    context: &Context,
    at: Timestamp,
    id: EntryId,
) -> Result<Result<Screened, Blamed>, Cause> {
    let machine = &context.machine;
    let screen = machine.engines.screen(image_job(context, at, id)?);
    Ok(match machine.timed(Stage::EngineImage, screen).await {
        Ok(ScreenReport {
            facts,
            files,
            labels,
            links,
        }) => {
            let texts = ImageTexts::first_of(labels, links);
            context.commit(Private::set_note(&id.0.to_string(), &texts))?;
            context.commit(Private::EngineFiles(id, &files))?;
            Ok(facts)
        }
        Err(failure) => Err(failure),
    })
}

#[tracing::instrument(name = "pull", skip_all, fields(entry = id.0))]
pub async fn pull_image(
    context: &Context,
    at: Timestamp,
    id: EntryId,
) -> Result<Result<(), Blamed>, Cause> {
    let machine = &context.machine;
    let pull = machine.engines.pull(image_job(context, at, id)?);
    Ok(machine.timed(Stage::EngineImage, pull).await)
}

pub fn image_job(
    context: &Context,
    at: Timestamp,
    id: EntryId,
) -> Result<ImageJob, EngineTaskError> {
    let config = context.config();
    let rules = &config.rulebook.at(at).engine;
    let state = context.state();
    let both = rules.live_track().zip(state.engine.entries.get(&id));
    let (track, entry) = both.ok_or(EngineTaskError::Missing)?;
    Ok(ImageJob {
        host: config.engine_host(track),
        rules: rules.clone(),
        track: track.clone(),
        commitment: entry.commitment.clone(),
    })
}
