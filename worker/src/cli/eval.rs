//! `eval`: a miner's model answers an item file, as it would in the worker.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use reax_rules::Repo;
use reax_rules::admission::{Finding, check_model};
use sealed_pools::{DrawSeed, Item};
use tempfile::{NamedTempFile, TempDir};

use super::signals::until_done;
use crate::common::files;
use crate::common::text::sanitize;
use crate::exit;
use crate::jobs::model::runner::{self, Answer, Questions};
use crate::jobs::model_files::{Cache, FetchError, Hub, Pinned, Role, folder};
use crate::jobs::sandbox::{Sandbox, SandboxKind};
use crate::miner::{DeviceChoice, open_on, run_exit};

#[derive(clap::Args)]
pub struct Args {
    /// A model folder, or a Hub repo
    #[arg(long, value_name = "DIR|REPO[@REV]")]
    model: PathBuf,
    /// JSON Lines of v5 or v4 items
    #[arg(long, value_name = "FILE")]
    items: PathBuf,
    /// Where the answers go, one {"id", "probs"} line per item
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// Picks the options that are served where a question has over 26
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A runner image that the Docker engine has [default: built from the local runner]
    #[arg(long)]
    image: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let items = sealed_pools::read_items(&args.items)?;
    anyhow::ensure!(!items.is_empty(), "{} holds no items", args.items.display());
    let overwrites_items = args.out.canonicalize().ok() == Some(args.items.canonicalize()?);
    anyhow::ensure!(!overwrites_items, "--out is the item file; choose another");
    // Made now, so that a bad path is found before the run; put in place only when it is whole.
    let cannot_write = || format!("cannot write {}", args.out.display());
    let mut out = temporary_beside(&args.out).with_context(cannot_write)?;

    let seed = DrawSeed::from_number(args.seed);
    let served: Vec<Item> = items.iter().map(|item| item.capped(&seed)).collect();
    let mut answers = until_done(answer(&args, &Questions::of(&served)))?.into_iter();

    for (item, served) in items.iter().zip(&served) {
        let own = answers
            .by_ref()
            .take(served.questions.len())
            .enumerate()
            .map(|(index, answer)| {
                answer
                    .inspect_err(|why| tracing::warn!("{:?}, question {index}: {why}", item.id))
                    .ok()
            });
        let line = item.response_line(served, &own.collect::<Vec<_>>());
        writeln!(out, "{line}").with_context(cannot_write)?;
    }
    out.persist(&args.out).with_context(cannot_write)?;
    Ok(())
}

fn temporary_beside(out: &Path) -> anyhow::Result<NamedTempFile> {
    anyhow::ensure!(!out.exists() || out.is_file(), "it is not a plain file");
    Ok(files::temporary_beside(out)?)
}

async fn answer(args: &Args, questions: &Questions) -> anyhow::Result<Vec<Answer>> {
    let sandbox = open_on(args.device, args.sandbox, args.image.clone()).await?;
    let (model, _staged) = locate(&args.model).await?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} questions, {eta} left")?;
    let bar = ProgressBar::new(questions.asked() as u64).with_style(style);
    bar.tick();
    let started = Instant::now();
    let on_progress = |done| bar.set_position(done as u64);
    // Both start by reading the tokenizer, on one core each. A refusal ends the run, and says more
    // than the run's own failure does.
    let outcomes = tokio::try_join!(require_runnable(&sandbox, &model, "the model"), async {
        Ok(runner::answer(&sandbox, &model, questions, on_progress).await)
    });
    bar.finish_and_clear();
    let ((), answered) = outcomes?;
    let answered = answered.map_err(run_exit)?;
    tracing::info!(
        "answered {} of {} questions ({} tokens) in {:.1?}",
        answered.answers.iter().flatten().count(),
        answered.answers.len(),
        answered.summary.prompt_tokens,
        started.elapsed(),
    );
    Ok(answered.answers)
}

pub async fn require_runnable(
    sandbox: &Sandbox,
    model: &Path,
    name: impl Display,
) -> anyhow::Result<()> {
    let inspection = runner::inspect_unhashed(sandbox, model)
        .await
        .map_err(exit::host_fault)?;
    check_model(&inspection).map(drop).map_err(|findings| {
        let line = |it: &Finding| format!("\n  {} ({})", sanitize(&it.problem), it.remedy);
        let findings: String = findings.iter().map(line).collect();
        exit::refused(anyhow!("{name} is refused:{findings}"))
    })
}

/// The folder to mount, and the guard of a staged copy where the given one would not do.
pub fn mountable(dir: &Path) -> anyhow::Result<(PathBuf, Option<TempDir>)> {
    let cannot_read = || format!("cannot read the model folder {}", dir.display());
    if folder::is_plain(dir).with_context(cannot_read)? {
        return Ok((dir.into(), None));
    }
    let guard = TempDir::new().map_err(exit::host_fault)?;
    let staged = guard.path().join("model");
    folder::stage(dir, &staged).with_context(cannot_read)?;
    Ok((staged, Some(guard)))
}

pub async fn locate(model: &Path) -> anyhow::Result<(PathBuf, Option<TempDir>)> {
    if model.is_dir() {
        return mountable(model);
    }
    let name = model.to_string_lossy();
    let (repo, revision) = name.split_once('@').unwrap_or((&name, "main"));
    let repo: Repo = repo
        .parse()
        .map_err(|_| anyhow!("{name} is not a folder or a Hub repo"))?;
    let fetch = async {
        let hub = Hub::of_user()?;
        let pinned = match name.parse() {
            Ok(pinned) => pinned,
            Err(_) => hub.resolve(&repo, revision).await?,
        };
        Cache::unlimited(hub)
            .fetch(&pinned, Role::Other, &Pinned::default())
            .await
    };
    let fetched = fetch.await.map_err(|error| {
        let mark = match error {
            FetchError::Refused(_) => exit::refused,
            FetchError::Unreachable | FetchError::RevisionMissing => exit::bad_input,
            _ => exit::host_fault,
        };
        mark(anyhow!(error).context(format!(
            "{name} is not a folder, and the Hub does not give it"
        )))
    })?;
    Ok((fetched.dir, None))
}
