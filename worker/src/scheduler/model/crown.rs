//! Ends a slot. An entry that would win it without a round must first be seen to run.

use reax_jobs::model::{ModelError, samples};
use reax_rules::Fault;
use reax_rules::model::{Outcome, RunResult, Task, Unready};

use super::answer::cause_of;
use super::blame::{blame, on_card};
use super::cast::{Cast, Ready};
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Lease, Rank, Wish};
use crate::scheduler::context::Context;
use crate::scheduler::orders::carry_out_orders;

#[tracing::instrument(skip_all)]
pub async fn crown(context: &Context, unproven: Option<Cast>) -> Result<(), Cause> {
    for (cast, member) in unproven
        .iter()
        .flat_map(|cast| cast.members.iter().map(move |member| (cast, member)))
    {
        let run = async |lease: &Lease<'_>| fault_of_trial(context, lease, &member.own).await;
        if let Some(fault) = on_card(context, &Wish::Any, Rank::Urgent, run).await? {
            return Ok(context.commit_for_model(Outcome::Unready(Unready {
                group: cast.group.clone(),
                failures: [(member.id, RunResult::Failed(fault))].into(),
            }))?);
        }
    }
    // The slot may have changed meanwhile, as by a hold.
    carry_out_orders(context)?;
    let winner = |planned| context.state().model.unproven_winner(planned);
    if context.due_at(Task::EndSlot).map(winner) == Some(unproven.map(|cast| cast.group)) {
        context.commit_for_model(Outcome::SlotEnded)?;
    }
    Ok(())
}

/// Has the model answer a public question.
async fn fault_of_trial(
    context: &Context,
    lease: &Lease<'_>,
    ready: &Ready,
) -> Result<Option<Fault>, Cause> {
    let Some(checked) = &ready.files else {
        return Ok(None);
    };
    let question = samples::one_question();
    let error = match context
        .machine
        .answer(lease, &checked.dir.path, &question)
        .await
    {
        _ if !checked.dir.is_unchanged() => ModelError::Changed,
        Ok(_) => return Ok(None),
        Err(error) => cause_of(context, ready, checked, error).await?,
    };
    blame(context, &ready.model, error, Some(lease))
        .await
        .map(Some)
}
