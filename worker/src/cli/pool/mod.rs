//! `pool`: makes, checks, sizes up and renews sealed pools.

mod activate;
mod add;
mod panel;
mod reveal;

use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use sealed_pools::{
    DrawRules, DrawSeed, Evaluation, GenerateError, GenerateOptions, Pool, PoolPaths, ScoreRules,
    Usage, generate_pool,
};

use super::{ConfigArg, print};
use crate::exit;
use crate::owner::OwnerContext;
use crate::pools::{DrawsLeft, Pools, Supply};

pub use reveal::Revealed;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a pool with computed answers, for trials
    Generate(Generate),
    /// Check a pool's files, and that an unused copy of it could supply a draw
    Check(Which),
    /// Say how many draws are left, and which task type runs out first
    Status {
        #[command(flatten)]
        which: Which,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Write out the retired items, with proofs against the public log's roots
    Reveal(reveal::Args),
    /// Top the pool up, refusing any item that it has or has had
    Add(add::Args),
    /// Run stock models on a version, and write its panel statistics
    Panel(panel::Args),
    /// Switch to a new version at a stated time
    Activate(activate::Args),
}

#[derive(clap::Args)]
struct Generate {
    /// Write here, not to the config's pool folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigArg,
    /// Make a public set that anyone can repeat; without it the seed comes from the system
    #[arg(long)]
    seed: Option<u64>,
    /// Items of each v5 task type
    #[arg(long, default_value_t = GenerateOptions::default().items_per_type)]
    items_per_type: usize,
    /// v4 rows, which also supply v5's public items
    #[arg(long, default_value_t = GenerateOptions::default().v4_items)]
    v4_items: usize,
}

#[derive(clap::Args)]
struct Which {
    /// Take the pool in this folder, unused and under the published rules, not the config's
    #[arg(long, conflicts_with = "pool_version")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    version: Version,
}

/// One of a worker's pools.
#[derive(clap::Args)]
struct Version {
    /// An earlier or a coming version [default: the one in force]
    #[arg(long, value_name = "NAME")]
    pool_version: Option<String>,
    #[command(flatten)]
    config: ConfigArg,
}

impl Version {
    fn load(&self, desk: &OwnerContext) -> anyhow::Result<(Pool, PoolPaths)> {
        let (pools, rules) = (
            Pools {
                config: &desk.config,
                store: &desk.store,
            },
            desk.config.rulebook.at(desk.now),
        );
        let version = self
            .pool_version
            .as_deref()
            .or(desk.state.pool_at(rules, desk.now));
        let pool = pools.load(version, rules).map_err(exit::refused)?;
        ensure!(
            version.is_none_or(|it| it == pool.version()),
            "no pool has that version"
        );
        Ok((pool, pools.paths(version)?))
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.command {
        Command::Generate(args) => generate(args),
        Command::Check(which) => check(&which),
        Command::Status { which, json } => status(&which, json),
        Command::Reveal(args) => reveal::run(args),
        Command::Add(args) => add::run(args),
        Command::Panel(args) => panel::run(args),
        Command::Activate(args) => activate::run(args),
    }
}

fn generate(args: Generate) -> anyhow::Result<()> {
    let Generate {
        out,
        config,
        seed,
        items_per_type,
        v4_items,
    } = args;
    let dir = match out {
        Some(dir) => dir,
        None => only_folder(config.load()?.pool_paths())?,
    };
    let options = GenerateOptions {
        items_per_type,
        v4_items,
        seed,
    };
    generate_pool(&dir, &options).map_err(|error| match error {
        GenerateError::Exists(_) => exit::refused(error),
        GenerateError::Size | GenerateError::Exhausted => exit::bad_input(error),
        GenerateError::Write { .. } => exit::host_fault(error),
    })?;
    eprintln!(
        "warning: the generators are public and can be trained on; do not let this pool decide rewards"
    );
    if seed.is_some() {
        eprintln!("warning: whoever knows the seed can make these very items");
    }
    print(format_args!("wrote a pool to {}", dir.display()))
}

fn only_folder(paths: PoolPaths) -> anyhow::Result<PathBuf> {
    if paths != PoolPaths::in_dir(&paths.v5_dir) {
        let reason = "the config keeps its pool files in several places; name a folder with --out";
        return Err(exit::bad_input(anyhow!(reason)));
    }
    Ok(paths.v5_dir)
}

fn check(which: &Which) -> anyhow::Result<()> {
    let Loaded { pool, rules, .. } = which.load()?;
    pool.draw(
        &rules,
        &Usage::new(),
        &Default::default(),
        0,
        DrawSeed::from_number(0),
    )
    .map_err(exit::refused)?;
    print(format_args!(
        "pool {} is valid: {} items to draw from",
        pool.version(),
        pool.item_count()
    ))
}

fn status(which: &Which, json: bool) -> anyhow::Result<()> {
    let Loaded { pool, rules, desk } = which.load()?;
    let usage = desk
        .as_ref()
        .map(|it| it.store.usage())
        .transpose()?
        .unwrap_or_default();
    let runway = pool.runway(&rules, &usage);
    let supply = desk.map(|it| Supply::of(DrawsLeft(runway.draws_left), &it.state, it.now));
    if json {
        let mut report = serde_json::to_value(&runway)?;
        report["pool_version"] = pool.version().into();
        report["days_left"] = supply.map(|it| it.days_left).into();
        return print(format_args!("{report:#}"));
    }
    print(format_args!("pool {}: {runway}", pool.version()))?;
    if let Some(Supply {
        days_left, is_low, ..
    }) = supply
    {
        let warning = if is_low { "Warning: that" } else { "That" };
        print(format_args!(
            "{warning} is about {days_left:.1} days at the recent pace."
        ))?;
    }
    if runway.types.is_empty() {
        return Ok(());
    }
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(["type", "items", "per draw", "draws left"]);
    for row in runway.types {
        let (items, per_draw) = (row.items.to_string(), row.per_draw.to_string());
        table.add_row([row.name, items, per_draw, row.draws_left.to_string()]);
    }
    print(table.trim_fmt())
}

struct Loaded {
    pool: Pool,
    rules: DrawRules,
    /// The worker that has its use counts, if it has any.
    desk: Option<OwnerContext>,
}

impl Which {
    fn load(&self) -> anyhow::Result<Loaded> {
        let Some(dir) = &self.dir else {
            let desk = OwnerContext::open(&self.version.config)?;
            let rules = desk.config.rules_now().draw.clone();
            return Ok(Loaded {
                pool: self.version.load(&desk)?.0,
                rules,
                desk: Some(desk),
            });
        };
        let pool = Pool::load(
            &PoolPaths::in_dir(dir),
            Evaluation::default(),
            &ScoreRules::default(),
        );
        Ok(Loaded {
            pool: pool.map_err(exit::refused)?,
            rules: DrawRules::default(),
            desk: None,
        })
    }
}
