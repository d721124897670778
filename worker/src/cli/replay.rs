//! The `replay` command: prints where a past draw differs when it is decided again.

use anyhow::anyhow;
use reax_common::text::sanitize;

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use super::signals::until_done;
use crate::config::paths;
use crate::exit;
use crate::owner::{ENTRY_HELP, Replayed, draws_to_replay, replay};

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
        let Replayed {
            pool_version,
            items,
            models,
            differences,
            ..
        } = all.push_mut(
            replayed.map_err(|why| why.context(format!("cannot replay draw {}", draw.0)))?,
        );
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
