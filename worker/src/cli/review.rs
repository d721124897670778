//! The `review` command: lists what awaits the owner, and takes the owner's decision.

use std::path::{Path, PathBuf};

use reax_common::text::sanitize;
use reax_rules::owner::{Matter, Verdict};

use super::approve::print_approved;
use super::config_arg::ConfigArg;
use super::output::{print, print_json, print_order};
use crate::owner::{
    Case, ENTRY_HELP, OwnerContext, award_to_sign, cases, give_order, read_key, ruling, sign_into,
    source_check,
};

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
    /// Keep a model from being confirmed or crowned, an image from its first run, or an award from being paid
    Hold(Decision),
    /// End an entry, and its title or place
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
    let (decision, verdict) = match command {
        Command::Clear {
            decision,
            key: Some(key),
        } => return clear_and_sign(&mut context, decision, key),
        Command::Clear {
            decision,
            key: None,
        } => (decision, Verdict::Clear),
        Command::Hold(decision) => (decision, Verdict::Hold),
        Command::Derived(decision) => (decision, Verdict::Derived),
        Command::Reject {
            decision,
            copy: false,
        } => (decision, Verdict::Reject),
        Command::Reject {
            decision,
            copy: true,
        } => (decision, Verdict::Copy),
        Command::SourceChecked(decision) => {
            let act = source_check(&context, &decision.entry)?;
            return print_order(&give_order(&mut context, act, &decision.reason, false)?);
        }
    };
    rule(&mut context, decision, verdict)
}

fn rule(context: &mut OwnerContext, decision: &Decision, verdict: Verdict) -> anyhow::Result<()> {
    let act = ruling(context, &decision.entry, verdict)?;
    print_order(&give_order(context, act, &decision.reason, false)?)
}

fn clear_and_sign(
    context: &mut OwnerContext,
    decision: &Decision,
    key: &Path,
) -> anyhow::Result<()> {
    let key = read_key(key)?;
    let award = award_to_sign(context, &decision.entry, &key)?;
    rule(context, decision, Verdict::Clear)?;
    sign_into(&context.config.remote.approvals, &award, &key)?;
    print_approved(&award)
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
