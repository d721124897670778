//! A miner's model answers an item file, as it would in the worker.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use reax_common::files;
use reax_jobs::model::{Answer, Questions, runner};
use sealed_pools::{DrawSeed, Item};
use tempfile::NamedTempFile;

use super::local::{LocalRun, run_exit};
use super::locate::{locate, require_runnable};

pub struct EvalOptions {
    /// A folder, or a Hub repo.
    pub model: PathBuf,
    pub items: PathBuf,
    pub out: PathBuf,
    /// Picks the options that are served where a question has too many.
    pub seed: u64,
    pub run: LocalRun,
}

/// Writes one line of answers for each item.
pub async fn evaluate_model(options: &EvalOptions) -> anyhow::Result<()> {
    let items = sealed_pools::read_items(&options.items)?;
    anyhow::ensure!(
        !items.is_empty(),
        "{} holds no items",
        options.items.display()
    );
    let overwrites_items = options.out.canonicalize().ok() == Some(options.items.canonicalize()?);
    anyhow::ensure!(!overwrites_items, "--out is the item file; choose another");
    // Made now, so that a bad path is found before the run; put in place only when it is whole.
    let cannot_write = || format!("cannot write {}", options.out.display());
    let mut out = temporary_beside(&options.out).with_context(cannot_write)?;

    let seed = DrawSeed::from_number(options.seed);
    let served: Vec<Item> = items.iter().map(|item| item.capped(&seed)).collect();
    let mut answers = answer(options, &Questions::of(&served)).await?.into_iter();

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
    out.persist(&options.out).with_context(cannot_write)?;
    Ok(())
}

fn temporary_beside(out: &Path) -> anyhow::Result<NamedTempFile> {
    anyhow::ensure!(!out.exists() || out.is_file(), "it is not a plain file");
    Ok(files::temporary_beside(out)?)
}

async fn answer(options: &EvalOptions, questions: &Questions) -> anyhow::Result<Vec<Answer>> {
    let sandbox = options.run.open().await?;
    let (model, _staged) = locate(&options.model).await?;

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
