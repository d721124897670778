//! Fetches a committed image: to screen it and store the list of its files, or to measure it.

use jiff::Timestamp;
use reax_api::Stage;
use reax_jobs::engine::fetch;
use reax_jobs::engine::image::{Candidate, FetchDepth};
use reax_jobs::on_own_thread;
use reax_rules::Blamed;
use reax_rules::engine::{EntryId, Screened};
use reax_store::Private;

use super::limits::{active_track, within};
use crate::scheduler::blocked::{Cause, EngineTaskError};
use crate::scheduler::context::Context;

#[tracing::instrument(name = "admit", skip_all, fields(entry = id.0))]
pub async fn admit_image(
    context: &Context,
    at: Timestamp,
    id: EntryId,
    limit_s: u32,
) -> Result<Result<Screened, Blamed>, Cause> {
    let Candidate {
        declared,
        notes,
        files,
        parents,
        ownership,
        ..
    } = match fetch_image(context, at, id, FetchDepth::Screened, limit_s).await? {
        Ok(candidate) => candidate,
        Err(failure) => return Ok(Err(failure)),
    };
    context.commit(Private::EngineFiles(id, &files))?;
    Ok(Ok(Screened {
        declared,
        notes,
        parents,
        ownership,
    }))
}

pub async fn fetch_image(
    context: &Context,
    at: Timestamp,
    id: EntryId,
    depth: FetchDepth,
    limit_s: u32,
) -> Result<Result<Candidate, Blamed>, EngineTaskError> {
    let config = context.config();
    let (rules, track) = active_track(&config.rulebook, at)?;
    let commitment =
        (context.state().engine.entries.get(&id)).map(|entry| entry.commitment.clone());
    let commitment = commitment.ok_or(EngineTaskError::Missing)?;
    let host = config.engine_host(&track);
    let fetched = on_own_thread(move || async move {
        within(
            limit_s,
            fetch(&host, &rules, &track, &commitment, depth, None),
        )
        .await
    });
    Ok(context.machine.timed(Stage::EngineImage, fetched).await)
}
