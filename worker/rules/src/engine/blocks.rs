//! Puts the engine track right after a mistyped block number. Validators pay it by blocks.

use std::collections::HashMap;

use jiff::Timestamp;

use super::entry::{Entry, EntryId};
use super::state::State;
use crate::common::{BLOCK_S, Dated, Metagraph, Submission};

/// Each entry whose commitment has a wrong date, with the right one.
pub(crate) fn misdated<'a>(
    state: &'a State,
    chain: &'a Metagraph,
    highest: u64,
    now: Timestamp,
) -> impl Iterator<Item = (EntryId, Dated)> {
    let images = chain
        .neurons
        .iter()
        .filter_map(|neuron| match &neuron.submission {
            Some(Submission::Engine { image, .. }) => {
                Some(((&neuron.hotkey, &image.digest), neuron.since_block()))
            }
            Some(Submission::Model(_) | Submission::Void) | None => None,
        });
    let row_blocks: HashMap<_, _> = images.collect();
    let entries: Vec<&Entry> = match chain.block < highest {
        true => state.entries.values().collect(),
        false => state.committed_entries().collect(),
    };
    entries.into_iter().filter_map(move |entry| {
        // Upstream's files have the block at which it first saw the commitment, which is later.
        let row_block = row_blocks
            .get(&(&entry.commitment.hotkey, entry.digest()))
            .filter(|_| !entry.is_inherited)
            .copied();
        let dated = Dated {
            block: entry.commitment.block,
            made: entry.made,
        };
        let raised = dated.raised(row_block, entry.seen_block, chain, now);
        let dated = raised.or_else(|| dated.corrected(row_block, chain, highest, now))?;
        Some((entry.id, dated))
    })
}

impl State {
    pub(crate) fn redate(&mut self, id: EntryId, dated: Dated) {
        if let Some(entry) = self.entries.get_mut(&id) {
            if entry.written_block == entry.commitment.block {
                entry.written_block = dated.block;
            }
            entry.commitment.block = dated.block;
            entry.made = dated.made;
        }
    }

    /// The chain is at `block` `now`. Each later block on record is estimated from its time.
    pub(crate) fn set_block_back(&mut self, block: u64, now: Timestamp) {
        let block_at = |time: Timestamp| {
            block.saturating_add_signed(time.duration_since(now).as_secs() / BLOCK_S)
        };
        let correct = |recorded: &mut u64, at: Timestamp| {
            if *recorded > block {
                *recorded = block_at(at.min(now));
            }
        };
        if let Some(setup) = &mut self.setup {
            correct(&mut setup.block, setup.since);
        }
        if let Some(batch) = self
            .batch
            .as_mut()
            .filter(|batch| batch.block_hash.is_none())
        {
            batch.seed_block = None;
        }
        for reign in &mut self.reigns {
            correct(&mut reign.crowned_block, reign.crowned);
            if let Some(end) = &mut reign.end {
                correct(&mut end.block, end.at);
            }
        }
        for entry in self.entries.values_mut() {
            entry.seen_block.take_if(|seen| *seen > block);
            for measurement in &mut entry.measurements {
                correct(&mut measurement.block, measurement.at);
            }
        }
        for pause in self.pauses.values_mut() {
            pause.until_block = pause.until_block.min(block_at(pause.until));
        }
    }
}
