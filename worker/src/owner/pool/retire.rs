//! Takes items out of every later draw. Their rows stay, so that earlier draws still replay.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::anyhow;
use reax_rules::owner::Act;
use reax_store::Private;
use sealed_pools::read_item_ids;

use crate::config::paths;
use crate::exit;
use crate::owner::context::OwnerContext;
use crate::owner::orders::{GivenOrder, Proposal};
use crate::pools::item_tag;

/// One order is one line of the public log.
const MAX_ITEMS: usize = 10_000;

pub fn retire_items(
    context: &mut OwnerContext,
    list: &Path,
    reason: &str,
    is_dry_run: bool,
) -> anyhow::Result<GivenOrder> {
    let secret = paths::read_secret(&context.config)?;
    let known = context
        .pools()
        .items_by_tag(&context.state, context.rules(), &secret)?;
    let mut items = BTreeMap::new();
    for (line, id) in read_item_ids(list, MAX_ITEMS)? {
        let tag = item_tag(&secret, &id);
        if !known.contains_key(&tag) {
            return Err(exit::refused(anyhow!(
                "nothing is retired: {}:{line}: no pool that can be read has an item of that id",
                list.display()
            )));
        }
        items.insert(tag, id);
    }
    let proposal = Proposal::new(
        context,
        Act::RetireItems(items.keys().cloned().collect()),
        reason,
    )?;
    if !is_dry_run {
        context.journal.commit(Private::Tagged(&items))?;
    }
    proposal.give(context, is_dry_run)
}
