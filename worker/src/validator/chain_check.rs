//! Checks what a log says of the chain against a node.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use jiff::{SignedDuration, Timestamp};
use reax_rules::audit::{Auditor, LoggedNeurons, Record};
use reax_rules::{Event, Metagraph, Neuron, Outcome, decide, engine, model};
use serde::Serialize;

use super::chain_claims::{Claim, Claimed, Claims};
use super::log::Defect;
use crate::chain::{Chain, ChainError, ChainSettings, Nodes};
use crate::exit;

/// How far a worker's clock may be from the chain's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);
/// How old a snapshot may be when it is taken in, and a commitment when the log still lacks it.
const INTAKE_LAG: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default, Serialize)]
pub struct ChainReport {
    pub snapshots: usize,
    pub blocks: usize,
    /// The UIDs whose commitments are over an hour old, and would make an entry that the log lacks.
    pub not_taken_in: Vec<u16>,
}

/// Only records from `since` on are checked.
pub async fn check_chain(
    settings: &ChainSettings,
    claims: Claims,
    auditor: &Auditor,
    since: Timestamp,
) -> anyhow::Result<ChainReport> {
    let nodes = Nodes::new(settings);
    let present = nodes.snapshot().await.map_err(exit::host_fault)?;
    let (present, _) = present.metagraph();
    let now = present.time.unwrap_or_else(Timestamp::now);
    if auditor.latest_time().duration_since(now) > INTAKE_LAG {
        let ahead = anyhow!(
            "the log is dated {:.0}, ahead of the chain",
            auditor.latest_time()
        );
        return Err(exit::refused(ahead));
    }
    let mut report = ChainReport {
        not_taken_in: not_taken_in(auditor, present, now),
        ..ChainReport::default()
    };
    let mut neurons = LoggedNeurons::default();
    for claim in claims.all {
        if let Claimed::Snapshot(record) = &claim.what {
            neurons.follow(record);
        }
        if claim.at < since {
            continue;
        }
        let number = claim.number;
        let defect = check(&nodes, &claim, &neurons, &mut report).await;
        let defect = defect.map_err(exit::host_fault).with_context(|| {
            format!(
                "cannot check entry {number}; past blocks need an archive node, or a later --since"
            )
        })?;
        if let Some(why) = defect {
            return Err(exit::refused(Defect { number, why }));
        }
    }
    Ok(report)
}

/// Gives what is wrong with the claim.
async fn check(
    nodes: &Nodes,
    claim: &Claim,
    neurons: &LoggedNeurons,
    report: &mut ChainReport,
) -> Result<Option<String>, ChainError> {
    Ok(match &claim.what {
        Claimed::Snapshot(record) => {
            let Record::Intake { chain, .. } = &**record else {
                return Ok(None);
            };
            report.snapshots += 1;
            check_snapshot(nodes, &neurons.complete(chain), claim.at).await?
        }
        Claimed::Repair(chain) => {
            report.snapshots += 1;
            check_snapshot(nodes, chain, claim.at).await?
        }
        Claimed::Block {
            block,
            hash,
            not_before,
        } => {
            report.blocks += 1;
            let Some((real, made)) = nodes.block_at(*block).await? else {
                return Ok(lacks(*block));
            };
            if hash.as_ref().is_some_and(|hash| hash != real.as_str()) {
                Some(format!("block {block} has another hash"))
            } else if made.duration_since(claim.at) > CLOCK_SKEW {
                Some(format!("block {block} was made only at {made:.0}"))
            } else if hash.is_none() && claim.at.duration_since(made) > INTAKE_LAG {
                Some(format!("block {block} was made long before, at {made:.0}"))
            } else {
                let was_known = not_before.is_some_and(|earliest| made < earliest);
                was_known.then(|| format!("block {block} was made before the log named it"))
            }
        }
    })
}

fn lacks(block: u64) -> Option<String> {
    Some(format!("the chain has no final block {block}"))
}

async fn check_snapshot(
    nodes: &Nodes,
    logged: &Metagraph,
    at: Timestamp,
) -> Result<Option<String>, ChainError> {
    Ok(match nodes.snapshot_at(logged.block).await? {
        Some(real) => compare(logged, &real.metagraph().0, at),
        None => lacks(logged.block),
    })
}

/// A snapshot file may leave out the time, the owner and the registrations.
fn compare(logged: &Metagraph, real: &Metagraph, at: Timestamp) -> Option<String> {
    let block = logged.block;
    let age = real.time.map(|made| at.duration_since(made));
    if age.is_some_and(|age| !(-CLOCK_SKEW..=INTAKE_LAG).contains(&age))
        || logged.time.is_some_and(|time| Some(time) != real.time)
    {
        return Some(format!("block {block} was made at another time"));
    }
    let has_other_owner = logged.owner.is_some() && logged.owner != real.owner;
    if has_other_owner || logged.time.is_some() && logged.immunity_blocks != real.immunity_blocks {
        return Some(format!(
            "the subnet had another owner or immunity at block {block}"
        ));
    }
    let [logged, real] = [logged, real].map(entrants);
    let differs = |uid: &&u16| match (logged.get(uid), real.get(uid)) {
        (Some(&ours), Some(&theirs)) => {
            let registered_block = ours.registered_block.or(theirs.registered_block);
            *theirs
                != Neuron {
                    registered_block,
                    ..ours.clone()
                }
        }
        _ => true,
    };
    let uid = logged.keys().chain(real.keys()).find(differs)?;
    Some(format!(
        "the chain has another commitment of UID {uid} at block {block}"
    ))
}

fn entrants(chain: &Metagraph) -> BTreeMap<u16, &Neuron> {
    let entrants = chain
        .neurons
        .iter()
        .filter(|neuron| neuron.submission.is_some());
    entrants.map(|neuron| (neuron.uid, neuron)).collect()
}

/// A snapshot is logged only if it changes something, so a hidden commitment shows in no record.
fn not_taken_in(auditor: &Auditor, present: Metagraph, now: Timestamp) -> Vec<u16> {
    let (events, _) = decide(
        &auditor.state,
        auditor.rulebook(),
        &Outcome::Snapshot(present),
        now,
    );
    let new = events.into_iter().filter_map(|event| match event {
        Event::Model(model::Event::Committed {
            commitment, made, ..
        }) => Some((commitment.uid, made)),
        Event::Engine(engine::Event::Committed {
            commitment, made, ..
        }) => Some((commitment.uid, made)),
        _ => None,
    });
    let overdue = new.filter(|(_, made)| now.duration_since(*made) > INTAKE_LAG);
    overdue.map(|(uid, _)| uid).collect()
}
