//! Admission: screening a committed image, and storing the list of its files.

use jiff::Timestamp;
use reax_jobs::engine::fetch;
use reax_jobs::engine::image::{Candidate, FetchDepth};
use reax_rules::Blamed;
use reax_rules::engine::{EntryId, Screened};
use reax_store::Private;

use super::limits::{active_track, within};
use crate::scheduler::blocked::{Cause, EngineTaskError};
use crate::scheduler::context::Context;

#[tracing::instrument(name = "admit", skip_all, fields(entry = id.0))]
pub async fn admit_image(
    context: &mut Context,
    at: Timestamp,
    id: EntryId,
    limit_s: u32,
) -> Result<Result<Screened, Blamed>, Cause> {
    let (rules, track) = active_track(&context.config.rulebook, at)?;
    let entry = context
        .state()
        .engine
        .entries
        .get(&id)
        .ok_or(EngineTaskError::Missing)?;
    let host = context.config.engine_host(track);
    let screening = fetch(
        &host,
        rules,
        track,
        &entry.commitment,
        FetchDepth::Screened,
        None,
    );
    let Candidate {
        declared,
        notes,
        files,
        parents,
        ownership,
        ..
    } = match within(limit_s, screening).await {
        Ok(candidate) => candidate,
        Err(failure) => return Ok(Err(failure)),
    };
    context.journal.commit(Private::EngineFiles(id, &files))?;
    Ok(Ok(Screened {
        declared,
        notes,
        parents,
        ownership,
    }))
}
