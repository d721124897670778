//! Reads the commitments, and has the rules take them in.

use std::collections::BTreeSet;

use reax_rules::{Outcome, Submission};

use super::blocked::Cause;
use super::blocks::check_block;
use super::clock::{check_clock, follow_system_clock};
use super::context::Context;
use super::model::take_in_model_markers;
use crate::chain::{ChainError, Snapshot};

/// The commitments, and the owner's markers on models.
#[tracing::instrument(name = "intake", skip_all)]
pub async fn take_in(context: &Context) -> Result<Snapshot, Cause> {
    // A hold must not wait for the chain.
    let now = context.clock.now();
    (context.publisher.borrow()).follow_holds(&context.journal(), &context.config(), now);
    let snapshot = take_in_commitments(context).await?;
    // A hold that cannot be read must not let its entry be crowned.
    take_in_model_markers(context)?;
    Ok(snapshot)
}

async fn take_in_commitments(context: &Context) -> Result<Snapshot, Cause> {
    let snapshot = context.chain.snapshot().await;
    // First, since a wrong clock makes every node look stale.
    let block_time = snapshot
        .as_ref()
        .map_or_else(ChainError::block_time, |snapshot| snapshot.time);
    follow_system_clock(context, block_time)?;
    let snapshot = snapshot?;
    snapshot.check(context.clock.unskipped(), &context.config().chain)?;
    check_clock(context, &snapshot)?;
    let (metagraph, ignored) = snapshot.metagraph();
    check_block(context, &snapshot, &metagraph)?;

    let config = context.config();
    let active_track = &config.rulebook.at(context.clock.now()).engine.title.track;
    let off_track = metagraph
        .neurons
        .iter()
        .filter_map(|neuron| match &neuron.submission {
            Some(Submission::Engine { track, .. }) if track != active_track => Some((
                neuron.uid,
                format!("its engine track is not the live one, {active_track}"),
            )),
            _ => None,
        });
    let ignored = BTreeSet::from_iter(ignored.into_iter().chain(off_track));
    let reading = &mut context.publisher.borrow_mut().chain;
    for (uid, why) in ignored.difference(&reading.ignored) {
        tracing::info!("ignoring the commitment of UID {uid}: {why}");
    }
    reading.ignored = ignored;
    context.commit_outcome(&Outcome::Snapshot(metagraph.clone()))?;
    reading.metagraph = Some(metagraph);
    Ok(snapshot)
}
