//! `reax-runner answer`: reads prompts wave by wave and writes replies.

use std::io::{self, BufRead, Write};

use reax_protocol::Prompt;
use reax_protocol::answer::{Abort, QuestionFailure, Reply, Summary};

use crate::error::RunError;
use crate::inference::Engine;
use crate::lines::{self, Line};
use crate::tokenizer::PromptTokenizer;

struct Question {
    index: usize,
    tokens: Vec<u32>,
    options: usize,
}

struct Session<'a, W> {
    engine: &'a Engine<'a>,
    output: W,
    summary: Summary,
    /// Prompts that have had their answer or failure.
    finished: usize,
    /// The last progress figure sent.
    reported: usize,
}

/// Answers every line of `input` and ends with [`Reply::Done`].
///
/// An error may depend on a prompt, so only its [`RunError::code`] may be shown.
pub fn run(
    engine: &Engine,
    tokenizer: &PromptTokenizer,
    mut input: impl BufRead,
    output: impl Write,
) -> Result<(), RunError> {
    let (device, dtype) = engine.backend.device_and_dtype();
    let summary = Summary {
        device,
        dtype,
        prompt_tokens: 0,
        computed_tokens: 0,
    };
    let mut session = Session {
        engine,
        output,
        summary,
        finished: 0,
        reported: 0,
    };
    let mut wave = Vec::new();
    let mut wave_tokens = 0;
    let mut index = 0;
    while let Some(line) = lines::read(&mut input)? {
        let question = match line {
            Line::Whole(json) => {
                let prompt: Prompt = serde_json::from_slice(&json).or(Err(RunError::BadInput))?;
                let question = |tokens| Question {
                    index,
                    tokens,
                    options: prompt.options,
                };
                tokenizer.encode_prompt(&prompt).map(question)
            }
            Line::TooLong => Err(QuestionFailure::TooLong),
        };
        match question {
            Ok(question) => {
                wave_tokens += question.tokens.len();
                wave.push(question);
            }
            Err(code) => session.finish_prompt(&Reply::Failed { index, code })?,
        }
        index += 1;
        if wave_tokens >= engine.budget.wave_tokens {
            session.answer(&std::mem::take(&mut wave))?;
            wave_tokens = 0;
        }
    }
    if !wave.is_empty() {
        session.answer(&wave)?;
    }
    // A card that became faulty during the run gives wrong or non-finite logits with no error.
    engine.backend.check()?;
    Ok(lines::write(
        &mut session.output,
        &Reply::Done(session.summary),
    )?)
}

/// Ends a run that cannot go on.
pub fn abort(code: Abort, mut output: impl Write) -> io::Result<()> {
    lines::write(&mut output, &Reply::Aborted { code })
}

impl<W: Write> Session<'_, W> {
    fn answer(&mut self, wave: &[Question]) -> Result<(), RunError> {
        let prompts: Vec<&[u32]> = wave
            .iter()
            .map(|question| question.tokens.as_slice())
            .collect();
        let output = self
            .engine
            .run(&prompts, |done| self.report(self.finished + done))?;
        self.summary.computed_tokens += output.computed_tokens as u64;
        for (
            Question {
                index,
                tokens,
                options,
            },
            mut logits,
        ) in wave.iter().zip(output.logits)
        {
            logits.truncate(*options);
            if logits.iter().all(|logit| logit.is_finite()) {
                self.summary.prompt_tokens += tokens.len() as u64;
                self.finish_prompt(&Reply::Answer {
                    index: *index,
                    logits,
                })?;
            } else {
                self.finish_prompt(&Reply::Failed {
                    index: *index,
                    code: QuestionFailure::NonFinite,
                })?;
            }
        }
        Ok(())
    }

    fn finish_prompt(&mut self, reply: &Reply) -> io::Result<()> {
        self.finished += 1;
        lines::write(&mut self.output, reply)
    }

    fn report(&mut self, prompts: usize) -> io::Result<()> {
        if prompts <= self.reported {
            return Ok(());
        }
        self.reported = prompts;
        lines::write(&mut self.output, &Reply::Progress { prompts })
    }
}
