//! What a log says of the chain: commitments, block hashes, and when blocks were made.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Order};
use reax_rules::{Event, SeedBlock, engine};
use reax_store::LogEntry;

pub struct Claim {
    /// The entry of the log, and its time.
    pub number: u64,
    pub at: Timestamp,
    pub what: Claimed,
}

pub enum Claimed {
    /// The record of an intake, which has only the neurons that have changed.
    Snapshot(Box<Record>),
    Block {
        block: u64,
        /// Without one, the block is claimed to be the latest.
        hash: Option<String>,
        /// When the log has named it as a block that was yet to be made.
        named: Option<Timestamp>,
    },
}

#[derive(Default)]
pub struct Claims {
    pub all: Vec<Claim>,
    /// When each future block was last named.
    named: BTreeMap<u64, Timestamp>,
}

impl Claims {
    pub fn follow(&mut self, entry: LogEntry<Record>) {
        let LogEntry { number, at, .. } = entry;
        let mut blocks = Vec::new();
        match entry.record {
            Record::Draw { seed_block, .. } => self.name(seed_block, at),
            Record::Seeded {
                block, block_hash, ..
            } => blocks.push((block, Some(block_hash))),
            Record::Decision {
                outcome, events, ..
            } => {
                if let reax_rules::Outcome::Engine(engine::Outcome::Seeded { block, block_hash }) =
                    *outcome
                {
                    blocks.push((block, Some(block_hash)));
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
            let named = hash.as_ref().and(self.named.get(&block)).copied();
            let what = Claimed::Block { block, hash, named };
            self.all.push(Claim { number, at, what });
        }
    }

    /// A block that the event takes to exist, with its hash if it gives one.
    fn follow_event(&mut self, event: Event, at: Timestamp) -> Option<(u64, Option<String>)> {
        match event {
            Event::Model(reax_rules::model::Event::AnswersSealed { sealed, .. }) => {
                self.name(sealed.seal.sample_block, at)
            }
            Event::Engine(engine::Event::SeedNamed(block)) => self.name(block, at),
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

    fn name(&mut self, block: SeedBlock, at: Timestamp) {
        if let SeedBlock::Future(block) = block {
            self.named.insert(block, at);
        }
    }
}
