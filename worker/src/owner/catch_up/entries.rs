//! Stores the published entries that a backup lacks, with the private records behind them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context as _, bail};
use reax_common::text::error_chain;
use reax_rules::audit::Record;
use reax_rules::model::DrawNumber;
use reax_rules::{Outcome, Rulebook, engine};
use reax_store::notes::{LostDraw, PoolFolder, Unlisted};
use reax_store::{Announcement, Commit, Private, Store, StoreError, Verified};
use sealed_pools::Pool;

use super::losses::Losses;
use crate::pools::pool_folder;
use crate::scheduler::{Cause, Chosen, Context, choose_items};

pub fn take_logged_rulebook(context: &Context) -> anyhow::Result<()> {
    let logged = context.journal().log()?.rulebook().cloned();
    if let Some(Record::Rulebook { versions, .. }) = logged {
        context.set_rulebook(Rulebook::try_from(versions)?);
    }
    Ok(())
}

/// A backup has the config of its day, and `run` would log that rulebook as a new edit.
pub fn check_rulebook(
    context: &Context,
    configured: &Rulebook,
    losses: &mut Losses,
) -> anyhow::Result<()> {
    let logged = &context.config().rulebook;
    let now = context
        .clock
        .now()
        .max(context.journal().log()?.latest_time());
    if logged.amended(configured, now) == *logged {
        return Ok(());
    }
    let path = context.config().dir.join("logged-rulebook.toml");
    let versions = BTreeMap::from([("rulebook", logged.versions())]);
    fs::write(&path, toml::to_string(&versions)?)?;
    losses.add(format!(
        "the config's rulebook is not the log's latest; put the versions of {} in its place",
        path.display()
    ))
}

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
            let pool = context.with_pools(|pools| pools.load(Some(version), rules).ok());
            tree = pool
                .map(|pool| pool.tree(&context.secret))
                .filter(|tree| tree.root() == root.0);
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
            draw, block_hash, ..
        } => {
            chosen = choose_again(context, *draw, block_hash, losses)?;
            chosen.as_ref().map_or(Private::Lost(*draw), |chosen| {
                Private::Drawn(*draw, &chosen.record, &chosen.pool)
            })
        }
        Record::Intake { chain, .. } => Private::BlockSeen(chain.block),
        Record::Decision { outcome, .. } => behind_decision(context.store(), outcome)?,
        Record::Rulebook { .. } | Record::Key(_) | Record::Finding { .. } => Private::Nothing,
    };
    context.commit(Commit::Adopted {
        entry,
        rules,
        private,
    })?;
    take_logged_rulebook(context)
}

/// `None` if the draw's items are lost.
fn choose_again(
    context: &Context,
    draw: DrawNumber,
    block_hash: &str,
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
        choose_items(context, open, block_hash),
    ) {
        (Some(LostDraw), _) => "it follows a draw that is lost".into(),
        (None, Err(Cause::Pool(why))) => error_chain(&why),
        (None, Ok(None)) => "the pool's files are not as they were then".into(),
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
