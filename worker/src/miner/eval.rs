//! A miner's model answers an item file, as it would in the worker.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use reax_jobs::model::{Answer, Questions, runner};

use super::item_run::{ItemRun, refuse_unless_runnable};
use super::local::run_exit;
use super::locate::locate_to_run;

/// Writes one line of answers for each item.
pub async fn evaluate_model(options: &ItemRun) -> anyhow::Result<()> {
    let items = options.read_items()?;
    let mut out = options.begin_output()?;
    let served = options.served(&items);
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
        out.write_line(line)?;
    }
    out.finish()
}

async fn answer(options: &ItemRun, questions: &Questions) -> anyhow::Result<Vec<Answer>> {
    let sandbox = options.run.open_for_preview().await?;
    let model = locate_to_run(&sandbox, &options.model).await?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} questions, {eta} left")?;
    let bar = ProgressBar::new(questions.asked() as u64).with_style(style);
    bar.tick();
    let started = Instant::now();
    let on_progress = |done| bar.set_position(done as u64);
    // Both start by reading the tokenizer, on one core each. A refusal ends the run.
    let outcomes = tokio::try_join!(refuse_unless_runnable(&sandbox, &model.dir), async {
        Ok(runner::answer(&sandbox, &model.dir, questions, on_progress).await)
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
