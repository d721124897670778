//! `correct`: mends a wrong result by a further, signed entry of the public log.

use anyhow::{Context, anyhow};
use reax_rules::owner::{Act, Correction, Subject};
use reax_rules::shares::Competition;

use super::ConfigArg;
use crate::exit;
use crate::owner::{ENTRY_HELP, OwnerContext};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Required, and published
    #[arg(long, global = true)]
    reason: Option<String>,
    /// Say what would follow, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take one result out. A challenger is drawn or measured again
    Void {
        #[arg(help = ENTRY_HELP)]
        entry: String,
        /// A model's draw, or an engine's session [default: its latest]
        #[arg(long, visible_alias = "session", value_name = "N")]
        draw: Option<u32>,
    },
    /// Have an entry start again, whatever had ended it
    Requeue {
        #[arg(help = ENTRY_HELP)]
        entry: String,
    },
    /// Lift a model's latest strike for a failed run, or an engine's copy strike
    LiftStrike {
        #[arg(help = ENTRY_HELP)]
        entry: String,
    },
    /// Undo a track's latest slot, and have it decided again
    Redecide {
        #[arg(value_parser = ["generalist", "engine"])]
        track: String,
        /// An entry that has been confirmed since, and should have played it
        #[arg(long, value_name = "ENTRY")]
        with: Option<String>,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let reason = args
        .reason
        .context("give the --reason, which is published")?;
    let mut desk = OwnerContext::open(&args.config)?;
    let correction = match args.command {
        Command::Void { entry, draw } => {
            let subject = desk.find(&entry)?;
            let latest = match subject {
                Subject::Model(id) => desk.state.entries[&id].results.last().map(|it| it.draw.0),
                Subject::Engine(id) => desk.state.engine.entries[&id]
                    .measurements
                    .last()
                    .map(|it| it.session),
            };
            let result = draw
                .or(latest)
                .ok_or_else(|| exit::refused(anyhow!("it has no result")))?;
            Correction::Void { subject, result }
        }
        Command::Requeue { entry } => Correction::Requeue(desk.find(&entry)?),
        Command::LiftStrike { entry } => Correction::LiftStrike(desk.find(&entry)?),
        Command::Redecide { track, with } => {
            let track = if track == "engine" {
                Competition::Engine
            } else {
                Competition::Generalist
            };
            let slot = desk
                .state
                .last_slot(track)
                .ok_or_else(|| exit::refused(anyhow!("no slot has been played")))?;
            Correction::Redecide {
                track,
                slot,
                with: with.map(|it| desk.find(&it)).transpose()?,
            }
        }
    };
    desk.order(Act::Correct(correction), &reason, args.dry_run)
}
