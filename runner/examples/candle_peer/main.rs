//! Stock candle-transformers as a second oracle and as a speed peer, for Llama and Qwen3.

mod stock;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use reax_protocol::Prompt;
use reax_protocol::prompt::probabilities;
use reax_runner::ops::{Backend, Isa};
use reax_runner::package::Package;
use serde_json::json;

use stock::StockModel;

const TOLERANCE: f64 = 1e-4;
const FIXTURE_PROMPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/prompts.jsonl");

/// Answers prompts with candle-transformers. RAYON_NUM_THREADS sets the number of threads.
#[derive(Parser)]
struct Cli {
    task: Task,
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// Lines as `reax-runner answer` reads them.
    #[arg(long, value_name = "FILE", default_value = FIXTURE_PROMPTS)]
    prompts: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Task {
    /// Fail if a probability differs from the runner's by more than 1e-4.
    Check,
    /// Print the probabilities and the seconds that they took, without loading and tokenizing.
    Time,
}

struct Question {
    tokens: Vec<u32>,
    options: usize,
}

struct Comparison {
    package: Package,
    stock: StockModel,
    questions: Vec<Question>,
}

impl Comparison {
    fn open(model: &Path, prompts: &Path) -> Result<Self> {
        let package = Package::open(model)?;
        let lines = fs::read_to_string(prompts)
            .with_context(|| format!("cannot read {}", prompts.display()))?;
        let mut questions = Vec::new();
        for line in lines.lines() {
            let prompt: Prompt = serde_json::from_str(line)?;
            let tokens = package.tokenizer.encode_prompt(&prompt)?;
            questions.push(Question {
                tokens,
                options: prompt.options,
            });
        }
        ensure!(
            !questions.is_empty(),
            "{} holds no prompts",
            prompts.display()
        );
        let stock = StockModel::load(model, &package)?;
        Ok(Self {
            package,
            stock,
            questions,
        })
    }

    fn stock_answer(&mut self, index: usize) -> Result<Vec<f64>> {
        let Question { tokens, options } = &self.questions[index];
        let logits = self
            .stock
            .logits(tokens, &self.package.tokenizer.letters()[..*options])?;
        probabilities(&logits).context("candle-transformers gave a logit that is not finite")
    }

    fn stock_answers(&mut self) -> Result<Vec<Vec<f64>>> {
        (0..self.questions.len())
            .map(|index| self.stock_answer(index))
            .collect()
    }

    /// Over all options of all questions.
    fn largest_difference(&mut self) -> Result<f64> {
        let expected = self.stock_answers()?;
        let prompts: Vec<_> = self
            .questions
            .iter()
            .map(|question| &question.tokens[..])
            .collect();
        let engine = self.package.engine(Backend::fused_cpu(Isa::best()))?;
        let mut largest: f64 = 0.0;
        for (logits, expected) in engine
            .run(&prompts, |_| Ok(()))?
            .logits
            .iter()
            .zip(expected)
        {
            let actual = probabilities(&logits[..expected.len()])
                .context("the runner gave a logit that is not finite")?;
            for (actual, expected) in actual.iter().zip(expected) {
                largest = largest.max((actual - expected).abs());
            }
        }
        Ok(largest)
    }
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let mut comparison = Comparison::open(&cli.model, &cli.prompts)?;
    match cli.task {
        Task::Check => {
            let difference = comparison.largest_difference()?;
            println!("largest difference in probability: {difference:.1e}");
            ensure!(difference <= TOLERANCE, "the limit is {TOLERANCE:e}");
        }
        Task::Time => {
            // Starts the threads before the clock.
            comparison.stock_answer(0)?;
            let start = Instant::now();
            let answers = comparison.stock_answers()?;
            let seconds = start.elapsed().as_secs_f64();
            println!(
                "{}",
                json!({ "seconds": seconds, "probabilities": answers })
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_fixture(name: &str) -> Result<Comparison> {
        let prompts = Path::new(FIXTURE_PROMPTS);
        Comparison::open(&prompts.with_file_name(name), prompts)
    }

    #[test]
    fn the_runner_answers_as_candle_transformers_does() {
        for name in ["llama", "qwen3"] {
            let difference = open_fixture(name).unwrap().largest_difference().unwrap();
            println!("{name}: largest difference {difference:.1e}");
            assert!(difference <= TOLERANCE, "{name}");
        }
    }

    #[test]
    fn another_models_answers_fail_the_check() {
        let mut comparison = open_fixture("llama").unwrap();
        comparison.stock = open_fixture("qwen3").unwrap().stock;
        assert!(comparison.largest_difference().unwrap() > TOLERANCE);
    }

    #[test]
    fn a_model_that_candle_transformers_would_misread_is_refused() {
        let cases = [
            ("llama-chatml", "biases"),
            ("qwen3-sliding", "windows"),
            ("gemma3", "neither"),
        ];
        for (name, cause) in cases {
            let error = open_fixture(name).err().unwrap();
            assert!(error.to_string().contains(cause), "{name}: {error}");
        }
    }
}
