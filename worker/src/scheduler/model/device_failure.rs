//! Keeps a GPU that fails under one model from using up the pool.
//!
//! Such a failure costs the entry nothing, so it is tried again and again, and each try would show
//! it new items. So it first has to get through the items on which it failed, which are used already.

use std::path::Path;

use reax_rules::{DrawNumber, ModelRef};
use serde::{Deserialize, Serialize};

use crate::jobs::model::{ModelError, runner};
use crate::pools::{LoadError, PreparedDraw};
use crate::scheduler::cycle::{Cause, Worker};
use crate::store::notes::Note;

/// The draw on which the device failed under a model that has answered none since.
#[derive(Serialize, Deserialize)]
struct DeviceFailure(DrawNumber);

impl Note for DeviceFailure {
    const KIND: &str = "device failure";
}

impl Worker {
    pub fn note_device_failure(&self, model: &ModelRef, draw: DrawNumber) -> Result<(), Cause> {
        Ok(self
            .store
            .set_note(&model.to_string(), &DeviceFailure(draw))?)
    }

    pub fn forget_device_failure(&self, model: &ModelRef) -> Result<(), Cause> {
        Ok(self
            .store
            .remove_note::<DeviceFailure>(&model.to_string())?)
    }

    /// Fails if the device fails again on that earlier draw. The answers are dropped. Any other
    /// failure is left for `live` to find, since only a try on it may cost the entry something.
    pub async fn repeat_failed_draw(
        &self,
        live: &PreparedDraw,
        model: &ModelRef,
        dir: &Path,
    ) -> Result<Result<(), ModelError>, Cause> {
        let noted = self.store.note::<DeviceFailure>(&model.to_string())?;
        let Some(DeviceFailure(draw)) = noted.filter(|noted| noted.0 != live.number) else {
            return Ok(Ok(()));
        };
        if let Some(earlier) = self.rebuild_draw(draw)? {
            tracing::info!(
                "{model} repeats draw {}, on which the device failed",
                draw.0
            );
            match runner::answer(&self.sandbox, dir, &earlier.questions, |_| {}).await {
                Err(error) if error.is_device_failure() || error.stops_every_run() => {
                    return Ok(Err(error.into()));
                }
                Ok(_) | Err(_) => {}
            }
        }
        self.forget_device_failure(model).map(Ok)
    }

    /// `None` if its pool has changed or is gone.
    fn rebuild_draw(&self, draw: DrawNumber) -> Result<Option<PreparedDraw>, Cause> {
        let Some(record) = self.store.draw(draw)? else {
            return Ok(None);
        };
        let rules = self.config.rulebook.at(self.clock.now());
        match self.pools().rebuild(&self.secret, (draw, &record), rules) {
            Err(LoadError::Store(error)) => Err(error.into()),
            rebuilt => Ok(rebuilt.ok().flatten()),
        }
    }
}
