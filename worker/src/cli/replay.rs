//! The `replay` command: prints where a past draw differs when it is decided again.

use anyhow::{Context, anyhow};
use reax_common::text::sanitize;

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use super::signals::until_done;
use crate::config::paths;
use crate::exit;
use crate::owner::{ENTRY_HELP, ItemCosts, Replayed, draws_to_replay, item_costs, replay};

/// An item that has cost less is left out of the table.
const LEAST_POINTS: f64 = 0.0005;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = ENTRY_HELP, required_unless_present = "draw")]
    entry: Option<String>,
    /// Only this draw [default: each of the entry's]
    #[arg(long, value_name = "N")]
    draw: Option<u32>,
    /// Have the models answer again, between the worker's tasks
    #[arg(long)]
    rerun: bool,
    /// Also list the items that have cost the entry points. They are sealed, so keep this to yourself
    #[arg(long, requires = "entry")]
    items: bool,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let context = args.config.open()?;
    let draws = draws_to_replay(&context, args.entry.as_deref(), args.draw)?;

    let secret = paths::read_secret(&context.config)?;
    let mut all = Vec::new();
    for draw in draws {
        let replayed = until_done(replay(
            &context.config,
            context.store(),
            &secret,
            draw,
            args.rerun,
        ));
        let cannot_replay = || format!("cannot replay draw {}", draw.0);
        let replayed = all.push_mut(replayed.with_context(cannot_replay)?);
        if let Some(entry) = args.entry.as_ref().filter(|_| args.items) {
            replayed.costs = Some(item_costs(&context, entry, draw).with_context(cannot_replay)?);
        }
        let Replayed {
            pool_version,
            items,
            models,
            differences,
            costs,
            ..
        } = replayed;
        if !args.json {
            let how = if args.rerun {
                "run again"
            } else {
                "scored again"
            };
            let found = differences.len();
            print(sanitize(&format!(
                "draw {} (pool {pool_version}, {items} items): {models} models {how}; differences: {found}",
                draw.0
            )))?;
            differences
                .iter()
                .try_for_each(|difference| print(format_args!("  {}", sanitize(difference))))?;
            costs.iter().map(costs_table).try_for_each(print)?;
        }
    }
    if args.json {
        print_json(&all)?;
    }
    match all
        .iter()
        .filter(|replayed| !replayed.differences.is_empty())
        .count()
    {
        0 => Ok(()),
        count => Err(exit::refused(anyhow!(
            "{count} of {} draws differ from the record",
            all.len()
        ))),
    }
}

fn costs_table(costs: &ItemCosts) -> String {
    let percentages = |on_key: &[Option<f64>]| {
        let each = on_key
            .iter()
            .map(|mass| mass.map_or("failed".into(), |mass| format!("{:.0} %", 100.0 * mass)));
        each.collect::<Vec<_>>().join(", ")
    };
    let other = &costs.other;
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header([
        "item",
        "type",
        "cost",
        "change of gain if left out",
        "its p(key)",
        &format!("p(key) of {other}"),
    ]);
    for item in costs
        .items
        .iter()
        .filter(|item| item.cost.max(item.gain_without) >= LEAST_POINTS)
    {
        table.add_row([
            sanitize(&item.id),
            sanitize(&item.kind),
            format!("{:.3}", item.cost.max(0.0) + 0.0),
            format!("{:+.3}", item.gain_without),
            percentages(&item.on_key),
            percentages(&item.others_on_key),
        ]);
    }
    table.trim_fmt()
}
