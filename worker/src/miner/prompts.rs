//! The prompts that a model would be given for an item file, as rows to train on.

use reax_jobs::model::{Questions, runner};
use reax_protocol::tokenize::Tokenized;
use serde::Serialize;

use super::item_run::{ItemRun, refuse_unless_runnable};
use super::local::run_exit;
use super::locate::locate_to_run;

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    /// The question's place in its item.
    question: usize,
    #[serde(flatten)]
    prompt: Tokenized,
    /// The place of the right option, if the item gives one.
    answer: Option<usize>,
}

/// Writes a row for each question that the runner would ask.
pub async fn write_prompts(options: &ItemRun) -> anyhow::Result<()> {
    let items = options.served(&options.read_items()?);
    let mut out = options.begin_output()?;
    let sandbox = options.run.open_for_reading().await?;
    let model = locate_to_run(&sandbox, &options.model).await?;
    refuse_unless_runnable(&sandbox, &model.dir).await?;
    let replies = runner::tokenize(&sandbox, &model.dir, &Questions::of(&items)).await;
    let replies = replies.map_err(run_exit)?;
    let written = replies.iter().flatten().count();
    let total = replies.len();

    let questions = items.iter().flat_map(|item| {
        let numbered = item.questions.iter().enumerate();
        numbered.map(|(place, question)| (item.id.as_str(), place, question.expected()))
    });
    for ((id, question, answer), reply) in questions.zip(replies) {
        match reply {
            Ok(prompt) => {
                let row = Row {
                    id,
                    question,
                    prompt,
                    answer,
                };
                out.write_line(serde_json::to_string(&row)?)?;
            }
            Err(why) => tracing::warn!("{id:?}, question {question}: left out, since {why}"),
        }
    }
    out.finish()?;
    tracing::info!("wrote {written} of {total} questions");
    Ok(())
}
