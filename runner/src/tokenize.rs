//! `reax-runner tokenize`: shows what `answer` would give the model for each prompt.

use std::io::{BufRead, Write};

use reax_protocol::Prompt;
use reax_protocol::answer::QuestionFailure;
use reax_protocol::tokenize::{Reply, Tokenized};

use crate::error::RunError;
use crate::lines::{self, Line};
use crate::tokenizer::PromptTokenizer;

pub fn run(
    tokenizer: &PromptTokenizer,
    mut input: impl BufRead,
    mut output: impl Write,
) -> Result<(), RunError> {
    while let Some(line) = lines::read(&mut input)? {
        let reply = match line {
            Line::Whole(json) => {
                let prompt = serde_json::from_slice(&json).or(Err(RunError::BadInput))?;
                tokenize(tokenizer, &prompt)
            }
            Line::TooLong => Err(QuestionFailure::TooLong),
        };
        lines::write(&mut output, &reply)?;
    }
    Ok(())
}

fn tokenize(tokenizer: &PromptTokenizer, prompt: &Prompt) -> Reply {
    Ok(Tokenized {
        token_ids: tokenizer.encode_prompt(prompt)?,
        text: tokenizer.wrap(&prompt.user),
        letters: tokenizer.letters()[..prompt.options].to_vec(),
    })
}
