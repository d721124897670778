//! The `review` command: lists what awaits the owner, and takes the owner's decision.

use std::path::PathBuf;
use std::time::Duration;

use reax_common::text::sanitize;
use reax_jobs::engine::{Recipe, Source};
use reax_rules::owner::{Matter, Verdict};

use super::approve::print_approved;
use super::config_arg::ConfigArg;
use super::order::OrderFlags;
use super::output::{print, print_json};
use super::signals::until_done;
use crate::owner::{
    AwardToSign, Case, ENTRY_HELP, OwnerContext, Vouched, cases, image_files, read_key,
    rebuild_source, ruling, source_check,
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
    #[command(flatten)]
    rebuild: RebuildFlags,
    /// List every file of an engine's image that the reference lacks
    #[arg(long, requires = "entry", conflicts_with = "source")]
    files: bool,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: OrderFlags,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Args)]
struct RebuildFlags {
    /// Rebuild the image's native files from --source with this shell line, and compare them byte for byte
    #[arg(long, value_name = "LINE", requires_all = ["entry", "source", "toolchain"])]
    build: Option<String>,
    /// The image to build in. Docker must have it, and it needs sh and tar
    #[arg(long, value_name = "IMAGE", requires = "build")]
    toolchain: Option<String>,
    /// Where the source lies during the build
    #[arg(long, value_name = "PATH", default_value = "/src", value_parser = parse_folder)]
    at: String,
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u64).range(1..=14_400))]
    build_timeout_s: u64,
}

impl RebuildFlags {
    fn recipe(&self) -> Option<Recipe> {
        Some(Recipe {
            toolchain: self.toolchain.clone()?,
            build_line: self.build.clone()?,
            folder: self.at.clone(),
            timeout: Duration::from_secs(self.build_timeout_s),
        })
    }
}

fn parse_folder(text: &str) -> Result<String, &'static str> {
    let folder = text.trim_end_matches('/');
    (folder.starts_with('/').then(|| folder.into())).ok_or("it must be an absolute path below /")
}

#[derive(clap::Subcommand)]
enum Command {
    /// End any hold, let an image run, or clear an award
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
    SourceChecked {
        #[command(flatten)]
        decision: Decision,
        /// Although not all its native files were rebuilt here
        #[arg(long)]
        without_rebuild: bool,
        /// Although it has native files that only the image says are a package's
        #[arg(long)]
        trust_packages: bool,
    },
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
        return match &args.entry {
            Some(entry) if args.files => list_files(&context, entry, args.json),
            _ => until_done(list(&mut context, &args)),
        };
    };
    let rule = |decision: &Decision, verdict| ruling(&context, &decision.entry, verdict);
    let mut signing = None;
    let (act, reason) = match command {
        Command::Clear { decision, key } => {
            let act = rule(decision, Verdict::Clear)?;
            if let Some(key) = key {
                signing = Some(AwardToSign::of(
                    &context,
                    context.find(&decision.entry)?,
                    read_key(key)?,
                )?);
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
        Command::SourceChecked {
            decision,
            without_rebuild,
            trust_packages,
        } => {
            let vouched = Vouched {
                own_natives: *without_rebuild,
                packaged_natives: *trust_packages,
            };
            (
                source_check(&context, &decision.entry, vouched)?,
                &decision.reason,
            )
        }
    };
    args.flags.give(&mut context, act, reason)?;
    match signing.filter(|_| !args.flags.dry_run) {
        Some(award) => print_approved(&award.sign(&context.config)?),
        None => Ok(()),
    }
}

fn list_files(context: &OwnerContext, entry: &str, json: bool) -> anyhow::Result<()> {
    let files = image_files(context, entry)?;
    if json {
        return print_json(&files);
    }
    files.iter().try_for_each(|file| {
        let origin = if file.is_common { "package" } else { "own" };
        print(format_args!(
            "{} {:>12} {origin:7} {:?}",
            file.sha256, file.size, file.path
        ))
    })
}

async fn list(context: &mut OwnerContext, args: &Args) -> anyhow::Result<()> {
    let entry = args.entry.as_deref();
    let source = args.source.as_deref().map(Source::read).transpose()?;
    if let (Some(entry), Some(source), Some(recipe)) = (entry, &source, args.rebuild.recipe()) {
        rebuild_source(context, entry, source, &recipe).await?;
    }
    let cases = cases(context, entry, source.as_ref()).await?;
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
