//! Which draws a disclosure covers, and which disclosures the log has.

use crate::model::{DrawKind, DrawNumber, DrawResult, EntryId};
use crate::order::{Act, Disclosed, Subject};
use crate::rulebook::Rulebook;
use crate::state::State;

impl State {
    /// The sealed draws of the entry's attempt at the title, and the block that chooses their items.
    pub fn to_disclose(&self, entry: EntryId) -> Option<(Vec<DrawNumber>, u64)> {
        let sealed = &self.model.sealed_draws;
        let counts = |result: &&DrawResult| match result.kind {
            DrawKind::Screening => false,
            DrawKind::SlotRound { .. } => true,
            // As a holder it has no gain.
            _ => result.measured.over_base.is_some(),
        };
        let results = self.model.entries.get(&entry)?.attempt().iter();
        let draws = results.filter(counts).map(|result| result.draw);
        let draws: Vec<_> = draws.filter(|draw| sealed.contains_key(draw)).collect();
        let block = sealed.get(draws.last()?)?.seal.sample_block.number();
        Some((draws, block))
    }

    fn disclosures(&self, entry: EntryId) -> impl Iterator<Item = &Disclosed> {
        let orders = self.review_queue.orders_on(Subject::Model(entry));
        orders.filter_map(|(_, order)| match &order.act {
            Act::Disclose(disclosed) => Some(disclosed),
            _ => None,
        })
    }

    pub fn disclosure_of(&self, entry: EntryId, draws: &[DrawNumber]) -> Option<&Disclosed> {
        (self.disclosures(entry)).find(|disclosed| disclosed.draws == draws)
    }

    /// The hash that an earlier disclosure of the entry has given for this block.
    pub fn disclosed_hash(&self, entry: EntryId, block: u64) -> Option<&str> {
        let earlier = (self.disclosures(entry)).find(|disclosed| disclosed.block == block);
        earlier.map(|disclosed| disclosed.block_hash.as_str())
    }

    /// The winners whose crowning the rulebook wants disclosed, the latest first.
    pub fn winners_to_disclose(&self, rulebook: &Rulebook) -> impl Iterator<Item = EntryId> {
        let crownings = self.model.crownings.iter().rev();
        crownings
            .filter(|(slot, _)| rulebook.for_slot(*slot).disclosure.after_crowning)
            .flat_map(|(_, winners)| winners.iter().copied())
    }

    /// Whether the entry has draws that could be disclosed, and are not.
    pub fn is_undisclosed(&self, entry: EntryId) -> bool {
        let due = self.to_disclose(entry);
        due.is_some_and(|(draws, _)| self.disclosure_of(entry, &draws).is_none())
    }
}
