//! The `review` command: lists what awaits the owner, and takes the owner's decision.

use std::path::PathBuf;

use reax_common::text::sanitize;
use reax_rules::owner::{Matter, Verdict};

use super::approve::print_approved;
use super::config_arg::ConfigArg;
use super::order::OrderFlags;
use super::output::{print, print_json};
use crate::owner::{AwardToSign, Case, ENTRY_HELP, OwnerContext, cases, ruling, source_check};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(help = ENTRY_HELP)]
    entry: Option<String>,
    /// An engine's published source, to compare with its image
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: OrderFlags,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Let an image run, end a model's hold, or clear an award
    Clear {
        #[command(flatten)]
        decision: Decision,
        /// Also sign the award with the owner's key, into the config's approvals file
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Keep a model from being crowned, an image from its first run, or an award from being paid
    Hold(Decision),
    /// End an entry, and its title or place. `correct reinstate` undoes this
    Reject {
        #[command(flatten)]
        decision: Decision,
        /// Give an engine a copy strike too
        #[arg(long)]
        copy: bool,
    },
    /// Decide that a model derives from the entries in dispute, and end its hold
    Derived(Decision),
    /// Mark an engine's published source as checked, which its award waits for
    SourceChecked(Decision),
}

#[derive(clap::Args)]
struct Decision {
    #[arg(help = ENTRY_HELP)]
    entry: String,
    /// It is published
    #[arg(long)]
    reason: String,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut context = args.config.open()?;
    let Some(command) = &args.command else {
        return list(&context, &args);
    };
    let rule = |decision: &Decision, verdict| ruling(&context, &decision.entry, verdict);
    let mut signing = None;
    let (act, reason) = match command {
        Command::Clear { decision, key } => {
            let act = rule(decision, Verdict::Clear)?;
            if let Some(key) = key {
                signing = Some(AwardToSign::of(&context, &decision.entry, key)?);
            }
            (act, &decision.reason)
        }
        Command::Hold(decision) => (rule(decision, Verdict::Hold)?, &decision.reason),
        Command::Derived(decision) => (rule(decision, Verdict::Derived)?, &decision.reason),
        Command::Reject { decision, copy } => {
            let verdict = if *copy {
                Verdict::Copy
            } else {
                Verdict::Reject
            };
            (rule(decision, verdict)?, &decision.reason)
        }
        Command::SourceChecked(decision) => {
            (source_check(&context, &decision.entry)?, &decision.reason)
        }
    };
    args.flags.give(&mut context, act, reason)?;
    match signing.filter(|_| !args.flags.dry_run) {
        Some(award) => print_approved(&award.sign(&context.config)?),
        None => Ok(()),
    }
}

fn list(context: &OwnerContext, args: &Args) -> anyhow::Result<()> {
    let cases = cases(context, args.entry.as_deref(), args.source.as_deref())?;
    if args.json {
        return print_json(&cases);
    } else if cases.is_empty() {
        return print("Nothing awaits the owner.");
    }
    let texts: Vec<_> = cases.iter().map(|case| case_text(case, context)).collect();
    print(texts.join("\n\n"))
}

fn case_text(case: &Case, context: &OwnerContext) -> String {
    let mut lines = vec![format!("UID {}  {}", case.uid, case.submission)];
    let mut add = |mark: char, topic: &str, text: &str| {
        lines.push(format!("{mark} {topic:<14} {}", sanitize(text)))
    };
    match &case.review {
        None => add(' ', "status", "nothing awaits the owner"),
        Some(review) => {
            add(' ', "status", &review.detail);
            if let Some(deadline) = review.deadline {
                let local = deadline.to_zoned(context.rules().review.zone());
                let minutes = deadline.duration_since(context.now).as_mins();
                let (mark, left) = if deadline < context.now {
                    ('!', "overdue")
                } else {
                    (' ', "left")
                };
                let hours = minutes.abs() / 60;
                let minutes = minutes.abs() % 60;
                add(
                    mark,
                    "deadline",
                    &format!(
                        "{}, {hours} h {minutes} min {left}",
                        local.strftime("%a %H:%M %Z")
                    ),
                );
            }
        }
    }
    for evidence in &case.evidence {
        add(
            if evidence.is_concern { '!' } else { ' ' },
            evidence.topic,
            &evidence.text,
        );
    }
    match case
        .review
        .as_ref()
        .map(|review| (review.matter, case.ready))
    {
        Some((Matter::Award, true)) => add(' ', "verdict", "ready to sign"),
        Some((_, true)) => add(' ', "verdict", "ready to clear"),
        Some((_, false)) => add('!', "verdict", "needs a closer look"),
        None => {}
    }
    lines.join("\n")
}
