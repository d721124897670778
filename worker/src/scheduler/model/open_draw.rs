//! Opening a draw: its number is logged first, and a later block then seeds it.

use std::collections::BTreeMap;
use std::fs::File;

use futures_util::future::join_all;
use jiff::Timestamp;
use reax_jobs::model_files::FetchError;
use reax_protocol::fingerprint::Sha256;
use reax_rules::audit::{LOGIC_VERSION, Record};
use reax_rules::model::{
    self, DrawKind, EntryId, Group, OpenDraw, Outcome, RunResult, Task, Unready,
};
use reax_rules::{Event, Rules};
use reax_store::{Announcement, Private, Public, StoreError};
use sealed_pools::{DrawSeed, Pool};

use super::answer::{Sitting, kind_so_far};
use super::blame::blame;
use super::cast::Cast;
use super::choose_items::{choose_items, load_pool, select};
use super::run_draw::run_draw;
use crate::config::paths::{self, Lock};
use crate::pools::PreparedDraw;
use crate::scheduler::blocked::Cause;
use crate::scheduler::cards::{Rank, Wish};
use crate::scheduler::context::Context;
use crate::scheduler::seed_block::await_block;

/// Logs the pool's root if it is new, and then the draw, if the pool can supply one. Then runs it.
#[tracing::instrument(name = "draw", skip_all, fields(number = context.state().model.next_draw().0))]
pub async fn open_draw(context: &Context, cast: Cast) -> Result<(), Cause> {
    let failures = closed_repos(context, &cast).await?;
    if !failures.is_empty() {
        let group = cast.group;
        return Ok(context.commit_for_model(Outcome::Unready(Unready { group, failures }))?);
    }
    let group = &cast.group;
    let due_at = || context.due_at(Task::Draw(group.clone()));
    let pool_lock = paths::wait_for(&context.config(), Lock::Pool).await?;
    let Some(planned) = due_at() else {
        return Ok(());
    };
    let now = context.clock.now().max(planned);
    let rules = &context.config().rulebook.for_draw(group.kind, now).clone();
    let pool = load_pool(context, group.kind, now)?;
    context.with_pools(|pools| pools.require_real(Some(pool.version()), rules))?;
    require_supply(context, &pool, group, now)?;
    let root = announce_pool(context, pool, rules, now)?;

    let seed_block = context.chain.seed_block().await?;
    // Other tasks have gone on meanwhile.
    let Some(planned) = due_at() else {
        return Ok(());
    };
    let draw = context.state().model.next_draw();
    let announcement = Announcement {
        seed_block: seed_block.number(),
        pool_root: root.0,
    };
    context.commit(Public {
        at: context.time_to_log()?.max(planned),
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
        private: Private::Announced(draw, &announcement),
    })?;
    context.publish();
    finish_draw(context, &cast, pool_lock).await
}

/// Goes on with the draw that an earlier task has left open.
#[tracing::instrument(name = "draw", skip_all, fields(number = context.state().model.draws_opened))]
pub async fn resume_draw(context: &Context, cast: Cast) -> Result<(), Cause> {
    let pool_lock = paths::wait_for(&context.config(), Lock::Pool).await?;
    finish_draw(context, &cast, pool_lock).await
}

/// A challenger's repo must still be public, although its files are cached.
async fn closed_repos(
    context: &Context,
    cast: &Cast,
) -> Result<BTreeMap<EntryId, RunResult>, Cause> {
    let challengers = || cast.members.iter().filter(|_| !cast.is_slot_round());
    let executor = &context.machine.executor;
    let asked = challengers().map(|member| executor.is_closed(member.own.model.clone()));
    let mut failures = BTreeMap::new();
    for (member, is_closed) in challengers().zip(join_all(asked).await) {
        if is_closed {
            let fault = blame(
                context,
                &member.own.model,
                FetchError::Unreachable.into(),
                None,
            )
            .await?;
            failures.insert(member.id, RunResult::Failed(fault));
        }
    }
    Ok(failures)
}

/// A slot whose next round cannot be drawn waits until its grace is over. Nobody could check a reason to
/// end it early.
fn require_supply(
    context: &Context,
    pool: &Pool,
    group: &Group,
    now: Timestamp,
) -> Result<(), Cause> {
    let is_round = matches!(group.kind, DrawKind::SlotRound { .. });
    if let Some(&first_round) = group.disjoint_from.first().filter(|_| is_round)
        && let Some(record) = context.store().draw(first_round)?
        && record.pool_version != pool.version()
    {
        return Err(Cause::PoolReplaced(record.pool_version));
    }
    select(context, pool, group, now, DrawSeed::from_number(0))??;
    Ok(())
}

/// Returns the pool's root, which the log then has. It takes the pool, to free its memory.
fn announce_pool(
    context: &Context,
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
        context.commit(Public {
            at: now,
            rules,
            events: &[],
            records: &[record],
            private: Private::Pool(&tree),
        })?;
    }
    Ok(root)
}

/// A draw is given up if the pool has changed under it, or if its kind of card has failed and another works.
async fn finish_draw(context: &Context, cast: &Cast, pool_lock: File) -> Result<(), Cause> {
    let Some(open) = context.state().model.open_draw.clone() else {
        return Ok(());
    };
    let number = open.number;
    let rules = &context
        .config()
        .rulebook
        .for_draw(open.group.kind, open.opened)
        .clone();
    let draw = match context.store().draw(number)? {
        Some(record) => context
            .with_pools(|pools| pools.rebuild(&context.secret, number, &record, rules))?
            .inspect(|_| tracing::info!("resuming draw {}", number.0)),
        None => seed(context, &open, rules).await?,
    };
    drop(pool_lock);
    let Some(draw) = draw else {
        return give_up(context, &open, "the pool has changed under it");
    };
    let cards = &context.machine.cards;
    let commonest = cards.commonest_kind().ok_or(Cause::NoCard)?;
    let sitting = Sitting {
        context,
        draw: &draw,
        cards: Wish::OfKind(kind_so_far(context, number)?.unwrap_or(commonest)),
        rank: match open.group.kind {
            DrawKind::Confirmation | DrawKind::SlotRound { .. } => Rank::Urgent,
            DrawKind::Screening | DrawKind::First | DrawKind::CloseCall => Rank::Usual,
        },
    };
    if cards.count(&sitting.cards) == 0 {
        return give_up(context, &open, "no card works of the kind that it began on");
    }
    let outcome = run_draw(&sitting, cast, rules).await?;
    // Such a record would fail every audit for good.
    let checked = outcome.check(&context.state().model, &rules.for_models());
    match checked {
        Ok(()) => Ok(context.commit_for_model(Outcome::Draw(outcome))?),
        Err(contradiction) => give_up(context, &open, &contradiction.to_string()),
    }
}

fn give_up(context: &Context, open: &OpenDraw, why: &str) -> Result<(), Cause> {
    if is_open(context, open) {
        tracing::warn!("giving up draw {}: {why}", open.number.0);
        context.commit_for_model(Outcome::DrawLost)?;
    }
    Ok(())
}

/// The repair of a wrong clock or block may have closed it.
fn is_open(context: &Context, open: &OpenDraw) -> bool {
    let state = context.state();
    state
        .model
        .open_draw
        .as_ref()
        .is_some_and(|now| now.number == open.number)
}

/// Draws, and stores the draw before any model sees it.
async fn seed(
    context: &Context,
    open: &OpenDraw,
    rules: &Rules,
) -> Result<Option<PreparedDraw>, Cause> {
    let block = context.store().announcement(open.number)?.seed_block;
    let block_hash = await_block(context, block).await?.as_str().to_owned();
    if !is_open(context, open) {
        return Ok(None);
    }
    let Some(chosen) = choose_items(context, open, &block_hash, Some(LOGIC_VERSION))? else {
        return Ok(None);
    };
    context.commit(Public {
        at: context.clock.now(),
        rules,
        events: &[],
        records: &[Record::Seeded {
            draw: open.number,
            block,
            block_hash,
            logic: Some(LOGIC_VERSION),
        }],
        private: Private::Drawn(open.number, &chosen.record, &chosen.pool),
    })?;
    context.publish();
    Ok(Some(chosen.draw))
}
