//! The `correct` command: the owner fixes a wrong result with a new entry in the public log.

use anyhow::Context;
use reax_common::text::sanitize;
use reax_rules::Competition;
use reax_rules::owner::{Act, Correction};

use super::config_arg::ConfigArg;
use super::order::OrderFlags;
use super::output::{print, print_json};
use crate::owner::{
    CorrectionLosses, Delivery, ENTRY_HELP, correction_losses, redecide_last_slot, void_result,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Required, and published
    #[arg(long, global = true)]
    reason: Option<String>,
    #[command(flatten)]
    flags: OrderFlags,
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
    /// Undo a rejection, and give an entry back the title, the place or the evidence that it had
    Reinstate {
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
        /// An entry that missed it for its review, or has been confirmed since
        #[arg(long, value_name = "ENTRY")]
        with: Option<String>,
    },
    /// Show what each miner has lost through the results that were corrected
    Losses {
        #[arg(long)]
        json: bool,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut context = args.config.open()?;
    let correction = match args.command {
        Command::Losses { json } => {
            return match correction_losses(&context)? {
                all if json => print_json(&all),
                all if all.is_empty() => print("There has been no correction."),
                all => all.iter().try_for_each(|one| {
                    print(format_args!(
                        "{:.0}  {}\n{}",
                        one.at,
                        sanitize(&one.correction),
                        losses_text(one)
                    ))
                }),
            };
        }
        Command::Void { entry, draw } => void_result(&context, &entry, draw)?,
        Command::Requeue { entry } => Correction::Requeue(context.find(&entry)?),
        Command::Reinstate { entry } => Correction::Reinstate(context.find(&entry)?),
        Command::LiftStrike { entry } => Correction::LiftStrike(context.find(&entry)?),
        Command::Redecide { track, with } => {
            let track = if track == "engine" {
                Competition::Engine
            } else {
                Competition::Generalist
            };
            redecide_last_slot(&context, track, with.as_deref())?
        }
    };
    let reason = args
        .reason
        .context("give the --reason, which is published")?;
    match args
        .flags
        .give(&mut context, Act::Correct(correction), &reason)?
    {
        Delivery::Recorded => correction_losses(&context)?
            .last()
            .map(losses_text)
            .map_or(Ok(()), print),
        Delivery::Queued => {
            print("`reax-worker correct losses` then shows what each miner has lost.")
        }
        Delivery::DryRun => Ok(()),
    }
}

fn losses_text(report: &CorrectionLosses) -> String {
    let Some(until) = report.until else {
        return "The losses are known once the slot is decided again; run `reax-worker correct losses` then.".into();
    };
    let from = report.from;
    if report.losses.is_empty() {
        return format!("Nobody has lost a share from {from:.0} to {until:.0}.");
    }
    let how = if report.is_estimated {
        "Estimated"
    } else {
        "Measured"
    };
    let mut text =
        format!("{how} loss from {from:.0} to {until:.0}, in days of the miners' whole emission:");
    for loss in &report.losses {
        text += &format!(
            "\n  UID {}  {}  {:.5}",
            loss.uid,
            loss.hotkey.as_str(),
            loss.emission_days
        );
    }
    text
}
