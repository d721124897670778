//! Chooses a draw's items from the pool.

use std::collections::HashSet;

use jiff::Timestamp;
use reax_rules::model::{DrawKind, Group, OpenDraw};
use reax_store::DrawRecord;
use sealed_pools::{Draw, DrawError, DrawSeed, Pool};

use crate::pools::{LoadError, PreparedDraw};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

/// A draw's items, and what the store keeps of them.
pub struct Chosen {
    pub draw: PreparedDraw,
    pub record: DrawRecord,
    pub pool: Pool,
}

pub fn load_pool(context: &Context, kind: DrawKind, opened: Timestamp) -> Result<Pool, LoadError> {
    let config = context.config();
    let rules = config.rulebook.for_draw(kind, opened);
    let state = context.state();
    let version = state.model.pool_for(&rules.for_models(), kind, opened);
    context.with_pools(|pools| pools.load(version, rules))
}

/// The inner error says that the pool cannot supply the draw. A file that cannot be read does not.
pub fn select(
    context: &Context,
    pool: &Pool,
    group: &Group,
    opened: Timestamp,
    seed: DrawSeed,
) -> Result<Result<Draw, DrawError>, Cause> {
    let store = context.store();
    let mut excluded = HashSet::new();
    for &earlier in &group.disjoint_from {
        excluded.extend(
            store
                .draw(earlier)?
                .into_iter()
                .flat_map(|record| record.item_ids),
        );
    }
    let quotas = context
        .config()
        .rulebook
        .for_draw(group.kind, opened)
        .draw_of(group.kind);
    let usage = store.usage()?;
    match pool.draw(&quotas, &usage, &excluded, opened.as_second(), seed) {
        Err(error @ DrawError::Unreadable) => Err(error.into()),
        draw => Ok(draw),
    }
}

/// `None` if the pool is not the announced one, or cannot supply the draw. `logic` is that of the
/// draw's `seeded` record.
pub fn choose_items(
    context: &Context,
    open: &OpenDraw,
    block_hash: &str,
    logic: Option<u32>,
) -> Result<Option<Chosen>, Cause> {
    let announced = context.store().announcement(open.number)?;
    let config = context.config();
    let rules = config.rulebook.for_draw(open.group.kind, open.opened);
    let state = context.state();
    let version = state
        .model
        .pool_for(&rules.for_models(), open.group.kind, open.opened);
    let pool = context.with_pools(|pools| {
        pools.load_with_root(version, rules, &context.secret, &announced.pool_root)
    })?;
    let Some(pool) = pool else {
        return Ok(None);
    };
    let pool = if logic.is_some() {
        pool
    } else {
        pool.without_groups()
    };
    let seed = DrawSeed::derive(&context.secret, block_hash, open.number.0.into());
    let Ok(draw) = select(context, &pool, &open.group, open.opened, seed)? else {
        return Ok(None);
    };
    let draw = PreparedDraw::new(open.number, draw, &pool);
    let record = DrawRecord {
        block: announced.seed_block,
        block_hash: block_hash.into(),
        pool_version: draw.pool_version.clone(),
        prompts_sha256: draw.questions.sha256(),
        item_ids: draw
            .draw
            .items()
            .iter()
            .map(|item| item.id.clone())
            .collect(),
    };
    Ok(Some(Chosen { draw, record, pool }))
}
