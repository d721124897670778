//! Stores the published entries that a backup lacks, with the private records behind them.

use std::path::Path;

use anyhow::{Context as _, bail};
use reax_common::text::error_chain;
use reax_rules::audit::Record;
use reax_rules::model::DrawNumber;
use reax_rules::owner::{Act, Order};
use reax_rules::{Outcome, engine};
use reax_store::notes::{LostDraw, PoolFolder, Unlisted};
use reax_store::{Announcement, Commit, Private, Store, StoreError, Verified};
use sealed_pools::Pool;

use super::losses::Losses;
use super::rulebook::take_logged_rulebook;
use crate::config::Config;
use crate::pools::pool_folder;
use crate::scheduler::{Cause, Chosen, Context, choose_items, retire_findings};

pub fn register_pool(context: &Context, dir: &Path) -> anyhow::Result<()> {
    let dir = dir
        .canonicalize()
        .with_context(|| format!("cannot read {}", dir.display()))?;
    let config = &context.config();
    let rules = config.rules_now();
    let pool = Pool::load(
        &config.pool_paths().version_in(&dir),
        rules.evaluation,
        &rules.score,
    )?;
    Ok(context.commit(Private::set_note(
        pool.version(),
        &pool_folder(&dir, config),
    ))?)
}

/// Without its folder, an activated version would pass for the config's pool.
pub fn check_pool_versions(context: &Context, losses: &mut Losses) -> anyhow::Result<()> {
    for (_, version) in &context.state().model.pool_versions {
        if context.store().note::<PoolFolder>(version)?.is_none() {
            losses.add(format!(
                "pool version {version:?} was activated, and no --pool holds it"
            ))?;
            context.commit(Private::set_note(version, &PoolFolder("lost-pool".into())))?;
        }
    }
    Ok(())
}

pub fn adopt(context: &Context, entry: &Verified, losses: &mut Losses) -> anyhow::Result<()> {
    let rules = &context.config().rulebook.at(entry.entry.at).clone();
    let tree;
    let announcement;
    let chosen;
    let private = match &entry.entry.record {
        Record::Import { .. } => {
            bail!("the backup is from before the import, whose use counts it lacks")
        }
        Record::Pool { version, root, .. } => {
            let pool = context.with_pools(|pools| {
                pools.load_with_root(Some(version), rules, &context.secret, &root.0)
            });
            tree = pool.ok().flatten().map(|pool| pool.tree(&context.secret));
            let is_new = !context.store().has_pool(&root.0)?;
            tree.as_ref()
                .filter(|_| is_new)
                .map_or(Private::Nothing, Private::Pool)
        }
        &Record::Draw {
            draw,
            pool,
            seed_block,
            ..
        } => {
            announcement = Announcement {
                seed_block: seed_block.number(),
                pool_root: pool.0,
            };
            Private::Announced(draw, &announcement)
        }
        // The store has lost only the line.
        Record::Seeded { draw, .. } if context.store().draw(*draw)?.is_some() => Private::Nothing,
        Record::Seeded {
            draw,
            block_hash,
            logic,
            ..
        } => {
            chosen = choose_again(context, *draw, block_hash, *logic, losses)?;
            chosen.as_ref().map_or(Private::Lost(*draw), |chosen| {
                Private::Drawn(*draw, &chosen.record, &chosen.pool)
            })
        }
        Record::Intake { chain, .. } => Private::BlockSeen(chain.block),
        Record::Decision { outcome, .. } => {
            if let Outcome::Order { order, .. } = &**outcome {
                prepare_order(context, order, losses)?;
            }
            behind_decision(context.store(), outcome)?
        }
        Record::Rulebook { .. } | Record::Key(_) | Record::Finding { .. } => Private::Nothing,
    };
    context.commit(Commit::Adopted {
        entry,
        rules,
        private,
    })?;
    take_logged_rulebook(context)
}

/// Does what was done beside an order.
fn prepare_order(context: &Context, order: &Order, losses: &mut Losses) -> anyhow::Result<()> {
    let config = Config {
        shadow: None,
        ..Config::clone(&context.config())
    };
    let state = context.state();
    retire_findings(&config, &state, order)?;
    if let Act::RetireItems(tags) = &order.act {
        let mut known = context
            .with_pools(|pools| pools.items_by_tag(&state, config.rules_now(), &context.secret))?;
        let items: std::collections::BTreeMap<_, _> = tags
            .iter()
            .filter_map(|tag| known.remove_entry(tag))
            .collect();
        if items.len() < tags.len() {
            losses.add(format!(
                "the retirement of {} items, which no pool here has",
                tags.len() - items.len()
            ))?;
        }
        context.commit(Private::Tagged(&items))?;
    }
    Ok(())
}

/// `None` if the draw's items are lost.
fn choose_again(
    context: &Context,
    draw: DrawNumber,
    block_hash: &str,
    logic: Option<u32>,
    losses: &mut Losses,
) -> anyhow::Result<Option<Chosen>> {
    check_pool_versions(context, losses)?;
    let open = &context
        .state()
        .model
        .open_draw
        .clone()
        .context("no draw is open")?;
    let why = match (
        context.store().note("")?,
        choose_items(context, open, block_hash, logic),
    ) {
        (Some(LostDraw), _) => "it follows a draw that is lost".into(),
        (None, Err(Cause::Pool(why))) => error_chain(&why),
        (None, Ok(None)) => "the pool's files are not as they were then, as when a `pool add` since the backup is not repeated".into(),
        (None, chosen) => return Ok(chosen?),
    };
    losses.add(format!("the items of draw {}: {why}", draw.0))?;
    context.commit(Private::set_note("", &LostDraw))?;
    Ok(None)
}

/// The private record that the store held beside a decision.
fn behind_decision(store: &Store, outcome: &Outcome) -> Result<Private<'static>, StoreError> {
    Ok(match outcome {
        Outcome::Order { order, .. } => {
            let waiting = store
                .waiting_orders()?
                .into_iter()
                .find(|(_, waiting)| waiting == order);
            waiting.map_or(Private::Nothing, |(id, _)| Private::OrderCarriedOut(id))
        }
        Outcome::Engine(engine::Outcome::Screened(entry, Ok(_))) => {
            Private::set_note(&entry.0.to_string(), &Unlisted)
        }
        _ => Private::Nothing,
    })
}
