//! The `pool` command, and its subcommands `generate` and `status`.

mod activate;
mod add;
mod check;
mod health;
mod panel;
mod retire;
mod reveal;
mod version;
mod which;

use std::path::PathBuf;

use reax_api::Supply;
use sealed_pools::GenerateOptions;

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use crate::owner::{configured_folder, write_trial_pool};
use which::Which;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a pool with computed answers, for trials
    Generate(Generate),
    /// Check a pool's files, and that an unused copy of it could supply a draw; report near-duplicates
    Check(check::Args),
    /// Say how many draws are left, and which task type runs out first
    Status {
        #[command(flatten)]
        which: Which,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Find wrong keys, leaks, and what no longer separates models, from the stored answers
    Health(health::Args),
    /// Write out the used-up items, with proofs against the public log's roots
    Reveal(reveal::Args),
    /// Top the pool up, refusing any item that it has or has had
    Add(add::Args),
    /// Take items out of every later draw, such as those with a wrong key
    Retire(retire::Args),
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

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.command {
        Command::Generate(args) => generate(args),
        Command::Check(args) => check::run(args),
        Command::Health(args) => health::run(args),
        Command::Status { which, json } => status(&which, json),
        Command::Reveal(args) => reveal::run(args),
        Command::Add(args) => add::run(args),
        Command::Retire(args) => retire::run(args),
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
        None => configured_folder(&config.load()?)?,
    };
    let options = GenerateOptions {
        items_per_type,
        v4_items,
        seed,
    };
    write_trial_pool(&dir, &options)?;
    eprintln!(
        "warning: the generators are public and can be trained on; do not let this pool decide rewards"
    );
    if seed.is_some() {
        eprintln!("warning: whoever knows the seed can make these very items");
    }
    print(format_args!("wrote a pool to {}", dir.display()))
}

fn status(which: &Which, json: bool) -> anyhow::Result<()> {
    let inspected = which.load()?;
    let (runway, supply) = inspected.runway()?;
    let pool = &inspected.pool;
    if json {
        let mut report = serde_json::to_value(&runway)?;
        report["pool_version"] = pool.version().into();
        report["days_left"] = supply.map(|supply| supply.days_left).into();
        report["pace"] = serde_json::json!(supply.map(|supply| supply.pace));
        return print_json(&report);
    }
    print(format_args!("pool {}: {runway}", pool.version()))?;
    if let Some(Supply {
        days_left,
        is_low,
        pace,
        ..
    }) = supply
    {
        let warning = if is_low { "Warning: that" } else { "That" };
        print(format_args!(
            "{warning} is about {days_left:.1} days {pace}."
        ))?;
    }
    if runway.types.is_empty() {
        return Ok(());
    } else if runway.draws_left == 0
        && let Err(why) = inspected.check()
    {
        print(format_args!("Even with no item used, {why}."))?;
    }
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(["type", "items", "per draw", "draws left"]);
    for row in runway.types {
        let items = row.items.to_string();
        let per_draw = row.per_draw.to_string();
        table.add_row([row.name, items, per_draw, row.draws_left.to_string()]);
    }
    print(table.trim_fmt())
}
