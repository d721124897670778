//! The `confirm` command: the owner says that the clock, the snapshot's block or the rulebook is right.

use super::config_arg::ConfigArg;
use super::output::{print, print_order};
use super::signals::until_done;
use crate::owner::{confirm_block, confirm_clock, confirm_rulebook};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The clock is right now, and was ahead. A crowning whose slot is still to come is undone
    Clock,
    /// The snapshot is current, and a higher block was mistyped. Entries that it lacks are withdrawn
    Block {
        /// The snapshot's block
        block: u64,
    },
    /// The rulebook's change of the engine track is meant, and may end the engine title
    Rulebook {
        /// It is published
        #[arg(long)]
        reason: String,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load()?;
    match args.command {
        Command::Clock => {
            let now = confirm_clock(&config)?;
            print(format_args!(
                "It is {now:.0}. The next cycle sets every later time back."
            ))
        }
        Command::Rulebook { reason } => print_order(&confirm_rulebook(config, &reason)?),
        Command::Block { block } => {
            until_done(confirm_block(&config, block))?;
            print(format_args!(
                "The chain is at block {block}. The next cycle sets every higher block back."
            ))
        }
    }
}
