//! Keeps a GPU that fails under one model from using up the pool.
//!
//! Such a failure costs the entry nothing, so it is tried again and again, and each try would show
//! it new items. So it first has to get through the items on which it failed, which are used already.

use std::path::Path;

use reax_jobs::model::{ModelError, runner};
use reax_rules::ModelRef;
use reax_rules::model::DrawNumber;
use reax_store::notes::DeviceFailure;
use reax_store::{Private, StoreError};

use crate::pools::{LoadError, PreparedDraw};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

/// Fails if the device fails again on the earlier draw on which it failed under this model. The answers
/// are dropped. Any other failure is left for the current draw to find, since only a try on that
/// one may cost the entry something.
pub async fn repeat_failed_draw(
    context: &mut Context,
    current: DrawNumber,
    model: &ModelRef,
    dir: &Path,
) -> Result<Result<(), ModelError>, Cause> {
    let name = model.to_string();
    let noted = context.store().note::<DeviceFailure>(&name)?;
    let Some(DeviceFailure(draw)) = noted.filter(|noted| noted.0 != current) else {
        return Ok(Ok(()));
    };
    if let Some(earlier) = rebuild_draw(context, draw)? {
        tracing::info!(
            "{model} repeats draw {}, on which the device failed",
            draw.0
        );
        match runner::answer(&context.host.sandbox, dir, &earlier.questions, |_| {}).await {
            Err(error) if error.is_device_failure() || error.stops_every_run() => {
                return Ok(Err(error.into()));
            }
            Ok(_) | Err(_) => {}
        }
    }
    context
        .journal
        .commit(Private::remove_note::<DeviceFailure>(&name))?;
    Ok(Ok(()))
}

/// `None` if its pool has changed or is gone.
fn rebuild_draw(context: &Context, draw: DrawNumber) -> Result<Option<PreparedDraw>, StoreError> {
    let Some(record) = context.store().draw(draw)? else {
        return Ok(None);
    };
    let rules = context.config.rulebook.at(context.clock.now());
    match context
        .pools()
        .rebuild(&context.secret, draw, &record, rules)
    {
        Err(LoadError::Store(error)) => Err(error),
        rebuilt => Ok(rebuilt.ok().flatten()),
    }
}
