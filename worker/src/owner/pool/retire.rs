//! Takes items out of every later draw. Their rows stay, so that earlier draws still replay.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::anyhow;
use reax_rules::owner::Act;
use reax_store::Private;
use sealed_pools::read_item_ids;

use super::inspect::load_version;
use crate::config::paths;
use crate::exit;
use crate::owner::context::OwnerContext;
use crate::owner::orders::{GivenOrder, Proposal};
use crate::pools::item_tag;

/// One order is one line of the public log.
pub const MAX_RETIRED_ITEMS: usize = 10_000;

pub fn retire_items(
    context: &mut OwnerContext,
    list: &Path,
    reason: &str,
    is_dry_run: bool,
    may_empty: bool,
) -> anyhow::Result<GivenOrder> {
    let secret = paths::read_secret(&context.config)?;
    let known = context
        .pools()
        .items_by_tag(&context.state, context.rules(), &secret)?;
    let mut items = BTreeMap::new();
    for (line, id) in read_item_ids(list, MAX_RETIRED_ITEMS)? {
        let tag = item_tag(&secret, &id);
        if !known.contains_key(&tag) {
            return Err(exit::refused(anyhow!(
                "nothing is retired: {}:{line}: no pool that can be read has an item of that id",
                list.display()
            )));
        }
        items.insert(tag, id);
    }
    let mut usage = context.store().usage()?;
    items.retain(|_, id| usage.get(id).is_none_or(|uses| uses.count < u32::MAX));
    if items.is_empty() {
        return Err(exit::refused(anyhow!(
            "each of these items is out for good already"
        )));
    }
    let (pool, _) = load_version(context, None)?;
    let draw = &context.rules().draw;
    let before = pool.runway(draw, &usage).draws_left;
    for id in items.values() {
        usage.entry(id.clone()).or_default().count = u32::MAX;
    }
    let after = pool.runway(draw, &usage).draws_left;
    if after == 0 && before > 0 && !may_empty {
        return Err(exit::refused(anyhow!(
            "nothing is retired: without these {} items the pool has no draw left. If you mean that, add --even-the-last",
            items.len()
        )));
    }
    let mut proposal = Proposal::new(
        context,
        Act::RetireItems(items.keys().cloned().collect()),
        reason,
    )?;
    proposal
        .effects
        .push(format!("the pool's draws left go from {before} to {after}"));
    if !is_dry_run {
        context.journal.commit(Private::Tagged(&items))?;
    }
    proposal.give(context, is_dry_run)
}
