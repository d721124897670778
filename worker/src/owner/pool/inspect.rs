//! Loads a pool for a command, and says how long it will last.

use std::path::Path;

use anyhow::ensure;
use reax_api::Supply;
use sealed_pools::{
    DrawError, DrawRules, DrawSeed, Evaluation, Pool, PoolPaths, Runway, ScoreRules, Usage,
};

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

pub struct PlacedItem {
    pub id: String,
    /// `FILE:LINE`.
    pub place: String,
}

pub struct InspectedPool {
    pub pool: Pool,
    paths: PoolPaths,
    rules: DrawRules,
    /// The worker that has its use counts, if it has any.
    worker: Option<OwnerContext>,
}

impl InspectedPool {
    pub fn of_worker(context: OwnerContext, version: Option<&str>) -> anyhow::Result<Self> {
        let (pool, paths) = load_version(&context, version)?;
        Ok(Self {
            pool,
            paths,
            rules: context.rules().draw.clone(),
            worker: Some(context),
        })
    }

    /// Unused, and under the published rules.
    pub fn in_folder(dir: &Path) -> anyhow::Result<Self> {
        let paths = PoolPaths::in_dir(dir);
        let pool = Pool::load(&paths, Evaluation::default(), &ScoreRules::default());
        Ok(Self {
            pool: pool.map_err(exit::refused)?,
            paths,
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

    /// Items that the owner has retired are left out.
    pub fn near_duplicates(&self) -> anyhow::Result<Vec<Vec<PlacedItem>>> {
        let retired = self
            .worker
            .as_ref()
            .map(|worker| worker.store().retired_items());
        let retired = retired.transpose()?.unwrap_or_default();
        let sets = self.pool.near_duplicates(&retired);
        let sets = sets.ok_or_else(|| exit::refused(DrawError::Unreadable))?;
        let ids = sets.iter().flatten().copied().collect();
        let mut places = self.paths.places_of(&ids).map_err(exit::refused)?;
        let mut placed = |id: &&str| {
            let (id, place) = places.swap_remove_entry(*id)?;
            Some(PlacedItem { id, place })
        };
        let sets = sets.iter();
        Ok(sets
            .map(|ids| ids.iter().filter_map(&mut placed).collect())
            .collect())
    }

    /// Only a worker's pool has a supply in days.
    pub fn runway(&self) -> anyhow::Result<(Runway, Option<Supply>)> {
        let Some(worker) = &self.worker else {
            return Ok((self.pool.runway(&self.rules, &Usage::new()), None));
        };
        let runway = self.pool.runway(&self.rules, &worker.store().usage()?);
        let supply = supply(runway.draws_left, &worker.state, &worker.config, worker.now);
        Ok((runway, Some(supply)))
    }
}
