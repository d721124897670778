//! Loads a pool for a command, and says how long it will last.

use std::path::Path;

use anyhow::ensure;
use reax_api::Supply;
use sealed_pools::{DrawRules, DrawSeed, Evaluation, Pool, PoolPaths, Runway, ScoreRules, Usage};

use crate::exit;
use crate::owner::context::OwnerContext;
use crate::pools::supply;

/// One of the worker's versions, and by default the one in force.
pub fn load_version(
    context: &OwnerContext,
    version: Option<&str>,
) -> anyhow::Result<(Pool, PoolPaths)> {
    let rules = context.rules();
    let version = version.or(context
        .state
        .model
        .pool_at(&rules.for_models(), context.now));
    let pool = context
        .pools()
        .load(version, rules)
        .map_err(exit::refused)?;
    ensure!(
        version.is_none_or(|version| version == pool.version()),
        "no pool has that version"
    );
    Ok((pool, context.pools().paths(version)?))
}

pub struct InspectedPool {
    pub pool: Pool,
    rules: DrawRules,
    /// The worker that has its use counts, if it has any.
    worker: Option<OwnerContext>,
}

impl InspectedPool {
    pub fn of_worker(context: OwnerContext, version: Option<&str>) -> anyhow::Result<Self> {
        Ok(Self {
            pool: load_version(&context, version)?.0,
            rules: context.rules().draw.clone(),
            worker: Some(context),
        })
    }

    /// Unused, and under the published rules.
    pub fn in_folder(dir: &Path) -> anyhow::Result<Self> {
        let pool = Pool::load(
            &PoolPaths::in_dir(dir),
            Evaluation::default(),
            &ScoreRules::default(),
        );
        Ok(Self {
            pool: pool.map_err(exit::refused)?,
            rules: DrawRules::default(),
            worker: None,
        })
    }

    /// Fails unless an unused copy of it could supply a draw.
    pub fn check(&self) -> anyhow::Result<()> {
        let draw = self.pool.draw(
            &self.rules,
            &Usage::new(),
            &Default::default(),
            0,
            DrawSeed::from_number(0),
        );
        draw.map(drop).map_err(exit::refused)
    }

    /// Only a worker's pool has a supply in days.
    pub fn runway(&self) -> anyhow::Result<(Runway, Option<Supply>)> {
        let Some(worker) = &self.worker else {
            return Ok((self.pool.runway(&self.rules, &Usage::new()), None));
        };
        let runway = self.pool.runway(&self.rules, &worker.store().usage()?);
        let supply = supply(runway.draws_left, &worker.state, worker.now);
        Ok((runway, Some(supply)))
    }
}
