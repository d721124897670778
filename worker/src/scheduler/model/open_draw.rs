//! Opening a draw: its number is logged first, and a later block then seeds it.

use std::fs::File;
use std::time::Duration;

use jiff::Timestamp;
use reax_api::Activity;
use reax_protocol::fingerprint::Sha256;
use reax_rules::audit::{LOGIC_VERSION, Record, SeedBlock};
use reax_rules::model::{self, DrawKind, Group, OpenDraw};
use reax_rules::{Event, Outcome, Rules};
use reax_store::{Announcement, Private, Public, StoreError};
use sealed_pools::{DrawSeed, Pool};

use super::choose_items::{choose_items, load_pool, select};
use super::run_draw::run_draw;
use crate::chain::{BlockHash, Chain};
use crate::config::paths::{self, Lock};
use crate::pools::PreparedDraw;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

const BLOCK_POLL: Duration = Duration::from_secs(2);
/// After this many polls the cycle is blocked, and the next cycle waits for the same block.
const BLOCK_POLLS: usize = 90;

/// Logs the pool's root if it is new, and then the draw, if the pool can supply one. Then runs it.
#[tracing::instrument(name = "draw", skip_all, fields(number = context.state().model.next_draw().0))]
pub async fn open_draw(
    context: &mut Context,
    group: &Group,
    planned: Timestamp,
) -> Result<(), Cause> {
    let pool_lock = paths::wait_for(&context.config, Lock::Pool).await?;
    let now = context.clock.now().max(planned);
    let rules = &context.config.rulebook.for_draw(group.kind, now).clone();
    let pool = load_pool(context, group.kind, now)?;
    context.pools().require_real(Some(pool.version()), rules)?;
    if !can_supply(context, &pool, group, now)? {
        return Ok(context.commit_outcome(&Outcome::Model(model::Outcome::SlotEnded))?);
    }
    let root = announce_pool(context, pool, rules, now)?;

    let draw = context.state().model.next_draw();
    let seed_block = context.chain.seed_block().await?;
    let (SeedBlock::Future(block) | SeedBlock::Known(block)) = seed_block;
    context.journal.commit(Public {
        at: now,
        rules,
        events: &[Event::Model(model::Event::DrawOpened {
            draw,
            group: group.clone(),
        })],
        records: &[Record::Draw {
            draw,
            group: group.clone(),
            planned,
            pool: root,
            seed_block,
            logic: Some(LOGIC_VERSION),
        }],
        private: Private::Announced(
            draw,
            &Announcement {
                seed_block: block,
                pool_root: root.0,
            },
        ),
    })?;
    context.publish(Activity::Evaluating);
    finish_draw(context, pool_lock).await
}

/// Goes on with the draw that an earlier cycle has left open.
#[tracing::instrument(name = "draw", skip_all, fields(number = context.state().model.draws_opened))]
pub async fn resume_draw(context: &mut Context) -> Result<(), Cause> {
    let pool_lock = paths::wait_for(&context.config, Lock::Pool).await?;
    finish_draw(context, pool_lock).await
}

/// False if a slot must end with the rounds that it has had. Any other draw that the pool cannot
/// supply is an error.
fn can_supply(
    context: &Context,
    pool: &Pool,
    group: &Group,
    now: Timestamp,
) -> Result<bool, Cause> {
    let is_round = matches!(group.kind, DrawKind::SlotRound { .. });
    let first_round = group.disjoint_from.first().filter(|_| is_round);
    if let Some(&first_round) = first_round
        && let Some(record) = context.store().draw(first_round)?
        && record.pool_version != pool.version()
    {
        return Ok(false);
    }
    match select(context, pool, group, now, DrawSeed::from_number(0))? {
        Ok(_) => Ok(true),
        Err(_) if first_round.is_some() => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Returns the pool's root, which the log then has. It takes the pool, to free its memory.
fn announce_pool(
    context: &mut Context,
    pool: Pool,
    rules: &Rules,
    now: Timestamp,
) -> Result<Sha256, StoreError> {
    let tree = pool.tree(&context.secret);
    let root = Sha256(tree.root());
    if !context.store().has_pool(&root.0)? {
        let record = Record::Pool {
            version: pool.version().into(),
            rows: tree.leaves().len(),
            root,
        };
        context.journal.commit(Public {
            at: now,
            rules,
            events: &[],
            records: &[record],
            private: Private::Pool(&tree),
        })?;
    }
    Ok(root)
}

/// A draw is given up if the pool has changed under it.
async fn finish_draw(context: &mut Context, pool_lock: File) -> Result<(), Cause> {
    let Some(open) = context.state().model.open_draw.clone() else {
        return Ok(());
    };
    let rules = context
        .config
        .rulebook
        .for_draw(open.group.kind, open.opened)
        .clone();
    let draw = match context.store().draw(open.number)? {
        Some(record) => context
            .pools()
            .rebuild(&context.secret, open.number, &record, &rules)?
            .inspect(|_| tracing::info!("resuming draw {}", open.number.0)),
        None => seed(context, &open, &rules).await?,
    };
    drop(pool_lock);
    let outcome = match draw {
        Some(draw) => Outcome::Model(model::Outcome::Draw(
            run_draw(context, &draw, &open.group, &rules).await?,
        )),
        None => {
            tracing::warn!(
                "giving up draw {}: the pool has changed under it",
                open.number.0
            );
            Outcome::Model(model::Outcome::DrawLost)
        }
    };
    Ok(context.commit_outcome(&outcome)?)
}

/// Draws, and stores the draw before any model sees it.
async fn seed(
    context: &mut Context,
    open: &OpenDraw,
    rules: &Rules,
) -> Result<Option<PreparedDraw>, Cause> {
    let block = context.store().announcement(open.number)?.seed_block;
    let block_hash = await_block(&*context.chain, block)
        .await?
        .as_str()
        .to_owned();
    let Some(chosen) = choose_items(context, open, &block_hash)? else {
        return Ok(None);
    };
    context.journal.commit(Public {
        at: context.clock.now(),
        rules,
        events: &[],
        records: &[Record::Seeded {
            draw: open.number,
            block,
            block_hash,
        }],
        private: Private::Drawn(open.number, &chosen.record, &chosen.pool),
    })?;
    context.publish(Activity::Evaluating);
    Ok(Some(chosen.draw))
}

async fn await_block(chain: &dyn Chain, block: u64) -> Result<BlockHash, Cause> {
    for _ in 0..BLOCK_POLLS {
        if let Some(hash) = chain.finalised_hash(block).await? {
            return Ok(hash);
        }
        tokio::time::sleep(BLOCK_POLL).await;
    }
    Err(Cause::NoBlock(block))
}
