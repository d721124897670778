//! Keeps a GPU that fails under one model from using up the pool.
//!
//! Such a failure costs the entry nothing, so it is tried again and again, and each try would show
//! it new items. So it first has to get through the items on which it failed, which are used already.

use std::path::Path;

use reax_rules::model::DrawNumber;
use reax_rules::{Fault, ModelRef};
use reax_store::notes::DeviceFailure;
use reax_store::{Private, StoreError};

use super::blame::{blame, on_card};
use crate::pools::{LoadError, PreparedDraw};
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Lease, Rank, Wish};
use crate::scheduler::context::Context;

/// The closed draw on which the device has failed under this model.
pub fn failed_draw(context: &Context, model: &ModelRef) -> Result<Option<DrawNumber>, StoreError> {
    let open = context
        .state()
        .model
        .open_draw
        .as_ref()
        .map(|open| open.number);
    let noted = context.store().note(&model.to_string())?;
    Ok(noted
        .map(|DeviceFailure(draw)| draw)
        .filter(|draw| Some(*draw) != open))
}

/// Gives a fault if the device fails again on that draw. The answers are dropped. Any other failure is
/// left for the next draw to find, since only a try on that one may cost the entry something.
pub async fn repeat_failed_draw(
    context: &Context,
    model: &ModelRef,
    dir: &Path,
) -> Result<Option<Fault>, Cause> {
    let Some(draw) = failed_draw(context, model)? else {
        return Ok(None);
    };
    if let Some(earlier) = rebuild_draw(context, draw)? {
        tracing::info!(
            "{model} repeats draw {}, on which the device failed",
            draw.0
        );
        let repeat = async |lease: &Lease<'_>| match context
            .machine
            .answer(lease, dir, &earlier.questions)
            .await
        {
            Err(error) if error.is_device_failure() || error.stops_every_run() => {
                blame(context, model, error.into(), Some(lease))
                    .await
                    .map(Some)
            }
            Ok(_) | Err(_) => Ok(None),
        };
        // The next draw will run on this kind.
        let kind = context
            .machine
            .cards
            .commonest_kind()
            .ok_or(Cause::NoCard)?;
        if let Some(fault) = on_card(context, &Wish::OfKind(kind), Rank::Usual, repeat).await? {
            return Ok(Some(fault));
        }
    }
    context.commit(Private::remove_note::<DeviceFailure>(&model.to_string()))?;
    Ok(None)
}

/// `None` if its pool has changed or is gone.
fn rebuild_draw(context: &Context, draw: DrawNumber) -> Result<Option<PreparedDraw>, StoreError> {
    let Some(record) = context.store().draw(draw)? else {
        return Ok(None);
    };
    let config = context.config();
    let rules = config.rulebook.at(context.clock.now());
    match context.with_pools(|pools| pools.rebuild(&context.secret, draw, &record, rules)) {
        Err(LoadError::Store(error)) => Err(error),
        rebuilt => Ok(rebuilt.ok().flatten()),
    }
}
