//! Reads the commitments, and has the rules take them in.

use std::collections::BTreeSet;

use reax_rules::{Outcome, Submission};

use super::blocked::Cause;
use super::blocks::check_block;
use super::clock::{check_clock, follow_system_clock};
use super::context::Context;
use crate::chain::{ChainError, Snapshot};

#[tracing::instrument(name = "intake", skip_all)]
pub async fn take_in_commitments(context: &mut Context) -> Result<Snapshot, Cause> {
    let snapshot = context.chain.snapshot().await;
    // First, since a wrong clock makes every node look stale.
    let block_time = snapshot
        .as_ref()
        .map_or_else(ChainError::block_time, |snapshot| snapshot.time);
    follow_system_clock(context, block_time)?;
    let snapshot = snapshot?;
    snapshot.check(context.clock.unskipped(), &context.config.chain)?;
    check_clock(context, &snapshot)?;
    let (metagraph, ignored) = snapshot.metagraph();
    check_block(context, &snapshot, &metagraph)?;

    let active_track = &context
        .config
        .rulebook
        .at(context.clock.now())
        .engine
        .title
        .track;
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
    for (uid, why) in ignored.difference(&context.publisher.chain.ignored) {
        tracing::info!("ignoring the commitment of UID {uid}: {why}");
    }
    context.publisher.chain.ignored = ignored;
    context.commit_outcome(&Outcome::Snapshot(metagraph.clone()))?;
    context.publisher.chain.metagraph = Some(metagraph);
    Ok(snapshot)
}
