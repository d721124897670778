//! Which items of a draw have cost an entry what. It is private.

use anyhow::{Context, bail};
use reax_rules::model::DrawNumber;
use reax_rules::owner::Subject;
use sealed_pools::ItemCost;
use serde::Serialize;

use super::context::OwnerContext;
use super::pairing::Pairing;

#[derive(Serialize)]
pub struct ItemCosts {
    /// The model that the gain is over.
    pub other: String,
    /// The costliest first.
    pub items: Vec<ItemCost>,
}

pub fn item_costs(
    context: &OwnerContext,
    entry: &str,
    draw: DrawNumber,
) -> anyhow::Result<ItemCosts> {
    let Subject::Model(id) = context.find(entry)? else {
        bail!("only a model has answered items");
    };
    let entry = &context.state.model.entries[&id];
    let mut results = entry.results.iter().chain(&entry.voided);
    let result = results
        .find(|result| result.draw == draw)
        .context("it has no such result")?;
    let Pairing {
        draw,
        own,
        bar,
        bar_name,
    } = Pairing::of(context, entry, result)?;
    Ok(ItemCosts {
        other: bar_name,
        items: draw.item_costs(&own, &bar),
    })
}
