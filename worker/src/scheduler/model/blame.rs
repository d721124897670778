//! Decides whose fault a model's failure is, and acts on a host that has failed.

use reax_jobs::model::{HostFailed, ModelError};
use reax_rules::{Fault, ModelRef};
use reax_store::Private;
use reax_store::notes::CanaryPass;

use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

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
