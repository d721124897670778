//! What a log says of the chain: commitments, block hashes, and when blocks were made.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Order};
use reax_rules::{Event, Metagraph, Outcome, SeedBlock, Slip, engine};
use reax_store::LogEntry;

/// How long before its record a seed's block may have been made, since it is the very next one.
const SEED_LAG: SignedDuration = SignedDuration::from_mins(1);

pub struct Claim {
    /// The entry of the log, and its time.
    pub number: u64,
    pub at: Timestamp,
    pub what: Claimed,
}

pub enum Claimed {
    /// The record of an intake, which has only the neurons that have changed.
    Snapshot(Box<Record>),
    /// The snapshot by which a mistyped block was repaired.
    Repair(Metagraph),
    Block {
        block: u64,
        /// Without one, the block is claimed to be the latest.
        hash: Option<String>,
        /// If the log has named it as a block that was yet to be made.
        not_before: Option<Timestamp>,
    },
}

#[derive(Default)]
pub struct Claims {
    pub all: Vec<Claim>,
    /// The earliest time of each block that was named as a future one.
    not_before: BTreeMap<u64, Timestamp>,
}

impl Claims {
    pub fn follow(&mut self, entry: LogEntry<Record>) {
        let LogEntry { number, at, .. } = entry;
        let mut blocks = Vec::new();
        match entry.record {
            Record::Draw { seed_block, .. } => self.name(seed_block, at, SEED_LAG),
            Record::Seeded {
                block, block_hash, ..
            } => blocks.push((block, Some(block_hash))),
            Record::Decision {
                outcome, events, ..
            } => {
                match *outcome {
                    Outcome::Engine(engine::Outcome::Seeded { block, block_hash }) => {
                        blocks.push((block, Some(block_hash)))
                    }
                    Outcome::Slip(Slip::Blocks { chain, .. }) => {
                        let what = Claimed::Repair(chain);
                        self.all.push(Claim { number, at, what })
                    }
                    _ => {}
                }
                blocks.extend(
                    events
                        .into_iter()
                        .filter_map(|event| self.follow_event(event, at)),
                );
            }
            intake @ Record::Intake { .. } => self.all.push(Claim {
                number,
                at,
                what: Claimed::Snapshot(intake.into()),
            }),
            _ => {}
        }
        for (block, hash) in blocks {
            let not_before = hash.as_ref().and(self.not_before.get(&block)).copied();
            let what = Claimed::Block {
                block,
                hash,
                not_before,
            };
            self.all.push(Claim { number, at, what });
        }
    }

    /// A block that the event takes to exist, with its hash if it gives one.
    fn follow_event(&mut self, event: Event, at: Timestamp) -> Option<(u64, Option<String>)> {
        match event {
            Event::Model(reax_rules::model::Event::AnswersSealed { sealed, .. }) => {
                self.name(sealed.seal.sample_block, at, SignedDuration::ZERO)
            }
            Event::Engine(engine::Event::SeedNamed(block)) => self.name(block, at, SEED_LAG),
            // The champion's share falls from this block on.
            Event::Engine(engine::Event::Crowned { block, .. }) => return Some((block, None)),
            Event::Ordered(Order {
                act: Act::Disclose(disclosed),
                ..
            }) => return Some((disclosed.block, Some(disclosed.block_hash))),
            _ => {}
        }
        None
    }

    fn name(&mut self, block: SeedBlock, at: Timestamp, lag: SignedDuration) {
        if let SeedBlock::Future(block) = block {
            let earliest = at.checked_sub(lag).unwrap_or(at);
            let known = self.not_before.entry(block).or_insert(earliest);
            *known = earliest.max(*known);
        }
    }
}
