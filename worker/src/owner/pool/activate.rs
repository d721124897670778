//! Has the worker draw from a new version, from a stated time on.

use std::path::Path;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use reax_rules::owner::Act;
use reax_store::Private;
use sealed_pools::{DrawSeed, Evaluation, Pool};

use crate::exit;
use crate::owner::context::OwnerContext;
use crate::owner::orders::{GivenOrder, Proposal};
use crate::pools::{Pools, pool_folder, refuse_generated};

const MAX_NAMED_LINES: usize = 100;

pub fn activate_pool(
    context: &mut OwnerContext,
    dir: &Path,
    starts: Timestamp,
    reason: &str,
    is_dry_run: bool,
) -> anyhow::Result<GivenOrder> {
    let dir = dir
        .canonicalize()
        .with_context(|| format!("cannot read {}", dir.display()))?;
    let version = check(context, &dir, starts).map_err(exit::refused)?;
    if !is_dry_run {
        context.journal.commit(Private::set_note(
            &version,
            &pool_folder(&dir, &context.config),
        ))?;
    }
    Proposal::new(context, Act::ActivatePool { version, starts }, reason)?.give(context, is_dry_run)
}

/// Its version, if the pool in `dir` can follow the one in force.
fn check(context: &OwnerContext, dir: &Path, at: Timestamp) -> anyhow::Result<String> {
    let OwnerContext {
        config, state, now, ..
    } = context;
    let store = context.store();
    let rules = config.rulebook.at(at);
    let paths = config.pool_paths().version_in(dir);
    anyhow::ensure!(
        rules.evaluation == Evaluation::V5,
        "a v4 pool has no versions; use `pool add`"
    );
    anyhow::ensure!(
        !config.is_exposed(dir),
        "{} lies in remote.dir, which validators copy",
        dir.display()
    );
    let pool = Pool::load(&paths, rules.evaluation, &rules.score)?;
    refuse_generated(config, &paths.row_files())?;
    // The version in force may be unreadable, which is a reason to replace it.
    let earlier = Pools { config, store }
        .load(state.model.pool_at(&rules.for_models(), *now), rules)
        .ok();
    let version = pool.version();
    if store.has_drawn_from(version)?
        || earlier
            .as_ref()
            .is_some_and(|earlier| earlier.version() == version)
    {
        return Err(anyhow!(
            "version {version:?} is in use, or was; give this one another `pool_version`"
        ));
    }
    let renamed = pool.renamed_items(&paths, earlier.as_ref(), &store.used()?)?;
    anyhow::ensure!(
        renamed.is_empty(),
        "{} of its items have been drawn under other ids; give them those, so that they keep their use counts: {}{}",
        renamed.len(),
        renamed[..renamed.len().min(MAX_NAMED_LINES)].join(", "),
        if renamed.len() > MAX_NAMED_LINES {
            ", and more"
        } else {
            ""
        }
    );
    pool.draw(
        &rules.draw,
        &store.usage()?,
        &Default::default(),
        at.as_second(),
        DrawSeed::from_number(0),
    )?;
    Ok(version.into())
}
