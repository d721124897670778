//! Gives a model's failure its owner, and acts on a host that has failed.

use reax_rules::{Fault, ModelRef};

use crate::jobs::model::{HostFailed, ModelError};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::store::Private;
use crate::store::notes::CanaryPass;

/// After a failed control run, no model is sent an item until the canary has passed.
pub async fn blame(
    context: &mut Context,
    model: &ModelRef,
    error: ModelError,
) -> Result<Fault, Cause> {
    match context.host.blame(model, error).await {
        Ok(fault) => Ok(fault),
        Err(HostFailed::Sandbox(error)) => Err(error.into()),
        Err(HostFailed::Control(error)) => {
            context
                .journal
                .commit(Private::remove_note::<CanaryPass>(""))?;
            Err(error.into())
        }
    }
}
