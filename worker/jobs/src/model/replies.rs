//! Checks each line that leaves a run which has seen private prompts.

use reax_protocol::answer::{Abort, QuestionFailure, Reply, Summary};
use reax_protocol::prompt::probabilities;

use super::error::RunError;
use super::questions::{Answer, Answered, Questions};
use crate::sandbox::Ending;

/// What an `answer` run has written so far.
pub struct Replies<'a> {
    questions: &'a Questions,
    /// Each prompt's option count, and its answer.
    asked: Vec<(usize, Option<Answer>)>,
    end: Option<Result<Summary, Abort>>,
}

impl<'a> Replies<'a> {
    pub fn to(questions: &'a Questions) -> Self {
        let asked = questions
            .options
            .iter()
            .flatten()
            .map(|&options| (options, None))
            .collect();
        Self {
            questions,
            asked,
            end: None,
        }
    }

    /// `None` refuses the line.
    pub fn accept(&mut self, line: &[u8], on_progress: impl FnOnce(usize)) -> Option<()> {
        let Self { asked, end, .. } = self;
        // The parser's error would quote the line, so it is dropped.
        let (index, answer) = match serde_json::from_slice(line)
            .ok()
            .filter(|_| end.is_none())?
        {
            Reply::Answer { index, logits } => {
                (asked.get(index)?.0 == logits.len()).then_some(())?;
                (
                    index,
                    probabilities(&logits).ok_or(QuestionFailure::NonFinite),
                )
            }
            Reply::Failed { index, code } => (index, Err(code)),
            Reply::Progress { prompts } => {
                on_progress(prompts.min(asked.len()));
                return Some(());
            }
            Reply::Aborted { code } => return end.replace(Err(code)).is_none().then_some(()),
            Reply::Done(summary) => return end.replace(Ok(summary)).is_none().then_some(()),
        };
        asked
            .get_mut(index)?
            .1
            .replace(answer)
            .is_none()
            .then_some(())
    }

    pub fn finish(self, ending: Ending) -> Result<Answered, RunError> {
        let Self {
            questions,
            asked,
            end,
        } = self;
        let summary = match (end, ending) {
            (Some(Ok(summary)), Ending::Exited(0)) => summary,
            (Some(Err(code)), _) => return Err(RunError::Aborted(code)),
            _ => return Err(RunError::Ended(ending)),
        };
        let mut replies = asked.into_iter().map(|(_, answer)| answer);
        let answers = questions.options.iter().map(|options| match options {
            Some(_) => replies.next().flatten(),
            None => Some(Err(QuestionFailure::OptionCount)),
        });
        let answers = answers
            .collect::<Option<_>>()
            .ok_or(RunError::Ended(Ending::OutputRefused))?;
        Ok(Answered {
            answers,
            summary,
            node: None,
            card: None,
        })
    }
}
