//! `pool activate`: has the worker draw from a new version, from a stated time on.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use reax_rules::owner::Act;
use sealed_pools::{DrawSeed, Evaluation, Pool};

use crate::cli::ConfigArg;
use crate::exit;
use crate::owner::OwnerContext;
use crate::pools::{Folder, Pools};

#[derive(clap::Args)]
pub struct Args {
    /// The version's folder, with its panel statistics. It must stay there
    #[arg(long)]
    dir: PathBuf,
    /// Such as 2027-01-04T15:00:00Z, or now. It replaces an activation that is still to come
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Timestamp,
    /// It is published
    #[arg(long, default_value = "fresh items")]
    reason: String,
    /// Check the version, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: ConfigArg,
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    let now = Timestamp::now();
    let time = if text == "now" {
        now
    } else {
        text.parse().map_err(|why| format!("{why}"))?
    };
    (time >= now)
        .then_some(time)
        .ok_or("it has passed; write now".into())
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut desk = OwnerContext::open(&args.config)?;
    let dir = args
        .dir
        .canonicalize()
        .with_context(|| format!("cannot read {}", args.dir.display()))?;
    let version = check(&desk, &dir, args.at).map_err(exit::refused)?;
    if !args.dry_run {
        let folder = Folder::of(&dir, &desk.config);
        desk.store
            .set_note(&version, &folder)
            .map_err(exit::host_fault)?;
    }
    desk.order(
        Act::ActivatePool {
            version,
            starts: args.at,
        },
        &args.reason,
        args.dry_run,
    )
}

/// Its version, if the pool in `dir` can follow the one in force.
fn check(
    OwnerContext {
        config,
        store,
        state,
        now,
    }: &OwnerContext,
    dir: &std::path::Path,
    at: Timestamp,
) -> anyhow::Result<String> {
    let (rules, paths) = (config.rulebook.at(at), config.pool_paths().version_in(dir));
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
    // The one in force may be past reading, which is a reason to replace it.
    let earlier = Pools { config, store }
        .load(state.pool_at(rules, *now), rules)
        .ok();
    let version = pool.version();
    if store.has_drawn_from(version)? || earlier.as_ref().is_some_and(|it| it.version() == version)
    {
        return Err(anyhow!(
            "version {version:?} is in use, or was; give this one another `pool_version`"
        ));
    }
    let renamed = pool.renamed_items(earlier.as_ref(), &store.used()?);
    anyhow::ensure!(
        renamed == 0,
        "{renamed} of its items have been drawn under other ids; give them those, so that they keep their use counts"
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
