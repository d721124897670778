//! Reads the needed models again while the worker is idle. A disk can change a file without a trace, and
//! a damaged model is best downloaded again while its repo is still there.

use jiff::SignedDuration;
use reax_jobs::model::digest;
use reax_jobs::model_files::Role;
use reax_jobs::model_files::folder::Watched;
use reax_rules::ModelRef;
use reax_store::StoreError;
use reax_store::notes::Inspected;

use super::blame::blame;
use super::files::{CheckedModel, at_hand, forget_inspection, inspect, read_files};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::pinned::{Purpose, pinned_models};

const SCRUB_EVERY: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Scrubs one model, if any is due.
pub async fn scrub(context: &Context) -> Result<(), Cause> {
    let Some((model, dir, noted)) = longest_unread(context)? else {
        return Ok(());
    };
    tracing::info!("scrubbing {model}");
    let _in_use = context.pins.hold(&model);
    let before = noted
        .inspection
        .model
        .map(|facts| digest(&facts))
        .unwrap_or_default();
    let read = read_files(context, &model, &dir).await?;
    if let Err(error) = read.and_then(|inspection| CheckedModel::of(dir, inspection, &before)) {
        forget_inspection(context, &model)?;
        blame(context, &model, error, None).await?;
        // If this fails, so does its next draw, which says why.
        inspect(context, &model, Role::Other, Purpose::Other)
            .await?
            .ok();
    }
    Ok(())
}

fn longest_unread(context: &Context) -> Result<Option<(ModelRef, Watched, Inspected)>, StoreError> {
    let pinned = pinned_models(&context.state(), &context.config());
    let due = context.clock.now() - SCRUB_EVERY;
    let mut unread = Vec::new();
    for model in pinned.always.into_iter().chain(pinned.if_possible) {
        let found = at_hand(context, &model)?.filter(|(_, noted)| noted.at <= due);
        unread.extend(found.map(|(dir, noted)| (model, dir, noted)));
    }
    Ok(unread.into_iter().min_by_key(|(_, _, noted)| noted.at))
}
