//! Puts the model track right after a mistyped block number.

use std::collections::HashMap;

use jiff::Timestamp;

use super::entry::Entry;
use super::ids::EntryId;
use super::state::State;
use crate::common::{Dated, Metagraph};

/// Each entry whose commitment has a wrong date, with the right one.
pub(crate) fn misdated<'a>(
    state: &'a State,
    chain: &'a Metagraph,
    highest: u64,
    now: Timestamp,
) -> impl Iterator<Item = (EntryId, Dated)> {
    let rows = chain.neurons.iter().map(|neuron| (&neuron.hotkey, neuron));
    let rows: HashMap<_, _> = rows.collect();
    // A decided entry still counts for its coldkey's limits, but only a snapshot's own block can be wrong for it.
    let entries: Vec<&Entry> = match chain.block < highest {
        true => state.entries.values().collect(),
        false => state.all_active().collect(),
    };
    entries.into_iter().filter_map(move |entry| {
        let commitment = &entry.commitment;
        // Upstream's files have the block at which it first saw the commitment, which is later.
        let row = rows
            .get(&commitment.hotkey)
            .filter(|row| row.model() == Some(&commitment.model) && entry.inherited.is_none());
        let dated = Dated {
            block: commitment.block,
            made: entry.made,
        };
        let row_block = row.map(|row| row.since_block());
        let raised = dated.raised(row_block, entry.seen_block, chain, now);
        let dated = raised.or_else(|| dated.corrected(row_block, chain, highest, now))?;
        let made = dated.made.min(entry.first_seen);
        Some((entry.id, Dated { made, ..dated }))
    })
}

impl State {
    /// The chain has reached only `block`, so no snapshot was of a later one.
    pub(crate) fn set_block_back(&mut self, block: u64) {
        for entry in self.entries.values_mut() {
            entry.seen_block.take_if(|seen| *seen > block);
        }
    }

    pub(crate) fn redate(&mut self, id: EntryId, dated: Dated) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        // Only a wrong block of the snapshot itself has also moved the end of the immunity.
        if dated.made > entry.made && dated.block <= entry.commitment.block {
            let error = dated.made.duration_since(entry.made);
            let until = entry.immune_until;
            entry.immune_until = until.and_then(|until| until.checked_add(error).ok());
        }
        if entry.written_block == entry.commitment.block {
            entry.written_block = dated.block;
        }
        entry.commitment.block = dated.block;
        entry.made = dated.made;
    }
}
