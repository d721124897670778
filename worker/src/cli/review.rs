//! `review`: what awaits the owner, with its evidence, and the owner's word on it.

use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure};
use reax_rules::owner::{Act, Matter, Status, Subject, Verdict};
use serde::Serialize;

use super::{ConfigArg, approve, print};
use crate::api::{ReviewView, name};
use crate::common::text::sanitize;
use crate::exit;
use crate::jobs::engine::Source;
use crate::owner::{ENTRY_HELP, Evidence, EvidenceSource, OwnerContext};
use crate::validator::parse_key;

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
        word: Word,
        /// Also sign the award with the owner's key, into the config's approvals file
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Keep a model from being confirmed or crowned, an image from its first run, or an award from being paid
    Hold(Word),
    /// End an entry, and its title or place
    Reject {
        #[command(flatten)]
        word: Word,
        /// Give an engine a copy strike too
        #[arg(long)]
        copy: bool,
    },
    /// Mark an engine's published source as checked, which its award waits for
    SourceChecked(Word),
}

#[derive(clap::Args)]
struct Word {
    #[arg(help = ENTRY_HELP)]
    entry: String,
    /// It is published
    #[arg(long)]
    reason: String,
}

#[derive(Serialize)]
struct Case {
    uid: u16,
    submission: String,
    /// Null if nothing about it awaits the owner.
    review: Option<ReviewView>,
    /// Whether nothing in the evidence calls for a closer look.
    ready: bool,
    evidence: Vec<Evidence>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut desk = OwnerContext::open(&args.config)?;
    match &args.command {
        None => list(&desk, &args),
        Some(Command::Clear {
            word,
            key: Some(key),
        }) => clear_and_sign(&mut desk, word, key),
        Some(Command::Clear { word, .. }) => rule(&mut desk, word, Verdict::Clear),
        Some(Command::Hold(word)) => rule(&mut desk, word, Verdict::Hold),
        Some(Command::Reject { word, copy: false }) => rule(&mut desk, word, Verdict::Reject),
        Some(Command::Reject { word, copy: true }) => rule(&mut desk, word, Verdict::Copy),
        Some(Command::SourceChecked(word)) => match desk.find_exactly(&word.entry)? {
            Subject::Engine(entry) => desk.order(Act::CheckSource(entry), &word.reason, false),
            Subject::Model(_) => bail!("only an engine has a source to check"),
        },
    }
}

fn matter(desk: &OwnerContext, subject: Subject) -> Option<Matter> {
    desk.state
        .matter(subject, desk.config.rulebook.at(desk.now))
        .map(|(matter, _)| matter)
}

fn rule(desk: &mut OwnerContext, word: &Word, verdict: Verdict) -> anyhow::Result<()> {
    let find = if verdict == Verdict::Clear {
        OwnerContext::find_exactly
    } else {
        OwnerContext::find
    };
    let subject = find(desk, &word.entry)?;
    let (matter, since) = desk
        .state
        .matter(subject, desk.config.rulebook.at(desk.now))
        .unzip();
    desk.order(
        Act::Rule {
            subject,
            matter,
            since,
            verdict,
        },
        &word.reason,
        false,
    )
}

fn clear_and_sign(
    desk: &mut OwnerContext,
    word: &Word,
    key: &std::path::Path,
) -> anyhow::Result<()> {
    let (subject, key) = (desk.find(&word.entry)?, approve::read_key(key)?);
    let award = desk
        .state
        .award(subject, desk.now)
        .filter(|_| matter(desk, subject) == Some(Matter::Award));
    let award = award
        .ok_or_else(|| exit::refused(anyhow!("no award of it is next; clear it without --key")))?;
    let is_owners = parse_key(&desk.config.remote.approval_key) == Ok(key.verifying_key());
    ensure!(
        is_owners,
        "--key is not the key of remote.approval_key, so its signature would not count"
    );
    rule(desk, word, Verdict::Clear)?;
    approve::sign_into(&desk.config.remote.approvals, award, &key)
}

fn list(desk: &OwnerContext, args: &Args) -> anyhow::Result<()> {
    let OwnerContext {
        config,
        store,
        state,
        now,
    } = desk;
    let rules = config.rulebook.at(*now);
    let awaiting = state.awaiting(&config.remote.approvals(&[]), rules, *now);
    let mut subjects = match &args.entry {
        Some(text) => vec![desk.find(text)?],
        None => awaiting.iter().map(|it| it.subject).collect(),
    };
    let source = args.source.as_deref().map(Source::read).transpose()?;
    if source.is_some() {
        subjects.retain(|subject| matches!(subject, Subject::Engine(_)));
        ensure!(
            subjects.len() == 1,
            "--source is of one engine; name its entry"
        );
    }
    let dossier = EvidenceSource {
        config,
        store,
        state,
        rules,
        source: source.as_ref(),
    };
    let case = |subject| {
        let awaits = awaiting.iter().find(|it| it.subject == subject);
        let (evidence, (uid, submission)) = (
            dossier.evidence(subject, matter(desk, subject))?,
            name(state, subject),
        );
        let ready = awaits.is_some_and(|it| it.status != Status::Held)
            && !evidence.iter().any(|it| it.is_concern);
        anyhow::Ok(Case {
            uid,
            submission,
            review: awaits.map(|it| ReviewView::of(state, it)),
            ready,
            evidence,
        })
    };
    let cases = subjects
        .into_iter()
        .map(case)
        .collect::<Result<Vec<_>, _>>()?;
    if args.json {
        return print(format_args!("{:#}", serde_json::json!(cases)));
    } else if cases.is_empty() {
        return print("Nothing awaits the owner.");
    }
    print(
        cases
            .iter()
            .map(|it| it.text(desk))
            .collect::<Vec<_>>()
            .join("\n\n"),
    )
}

impl Case {
    fn text(&self, desk: &OwnerContext) -> String {
        let mut lines = vec![format!("UID {}  {}", self.uid, self.submission)];
        let mut add = |mark: char, topic: &str, text: &str| {
            lines.push(format!("{mark} {topic:<14} {}", sanitize(text)))
        };
        match &self.review {
            None => add(' ', "status", "nothing awaits the owner"),
            Some(review) => {
                add(' ', "status", &review.detail);
                if let Some(deadline) = review.deadline {
                    let local = deadline.to_zoned(desk.config.rulebook.at(desk.now).review.zone());
                    let minutes = deadline.duration_since(desk.now).as_mins();
                    let (mark, left) = if deadline < desk.now {
                        ('!', "overdue")
                    } else {
                        (' ', "left")
                    };
                    let (hours, minutes) = (minutes.abs() / 60, minutes.abs() % 60);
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
        for it in &self.evidence {
            add(if it.is_concern { '!' } else { ' ' }, it.topic, &it.text);
        }
        match self.review.as_ref().map(|it| (it.matter, self.ready)) {
            Some((Matter::Award, true)) => add(' ', "verdict", "ready to sign"),
            Some((_, true)) => add(' ', "verdict", "ready to clear"),
            Some((_, false)) => add('!', "verdict", "needs a closer look"),
            None => {}
        }
        lines.join("\n")
    }
}
