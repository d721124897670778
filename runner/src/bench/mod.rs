//! `reax-runner bench`: how fast a model runs, beside the device's bare matmul rate.

mod measure;
mod shapes;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use clap::{ArgGroup, Args, value_parser};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reax_protocol::answer::{DeviceKind, Dtype};
use reax_protocol::{MAX_OPTIONS, Prompt};
use serde::Serialize;

use crate::error::{ModelError, RunError};
use crate::folder::BYTE_ORDER_MARK;
use crate::inference::Engine;
use crate::lines::{self, Line};
use crate::ops::{Backend, Device, OpTime, Profile};
use crate::package::Package;
use crate::source::InMemory;
use crate::tokenizer::{MAX_PROMPT_TOKENS, PromptTokenizer};
use measure::{Agreement, Question};
use shapes::RandomWeights;
pub use shapes::Shape;

const MAX_PROMPTS: u16 = 10_000;
const RANDOM_OPTIONS: usize = 4;
/// Spreads a random model's logits about as widely as a trained one's.
const RANDOM_LOGIT_SD: f32 = 4.0;

#[derive(Args)]
#[command(group(ArgGroup::new("weights").required(true)))]
pub struct Options {
    #[arg(long, value_name = "DIR", group = "weights")]
    pub model: Option<PathBuf>,
    /// A model whose random weights are made in memory.
    #[arg(long, group = "weights")]
    pub shape: Option<Shape>,
    /// Lines as `answer` reads them. [default: random tokens]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["shape", "count", "tokens"])]
    prompts: Option<PathBuf>,
    /// How many random prompts.
    #[arg(long, value_name = "N", default_value_t = 64)]
    #[arg(value_parser = value_parser!(u16).range(1..=i64::from(MAX_PROMPTS)))]
    count: u16,
    /// The length of each random prompt.
    #[arg(long, value_name = "N", default_value_t = 500)]
    #[arg(value_parser = value_parser!(u16).range(1..=MAX_PROMPT_TOKENS as i64))]
    tokens: u16,
    /// Answer again with the F32 reference, and report how the top answers agree.
    #[arg(long)]
    agree: bool,
    /// Run again, and report the time of each op.
    #[arg(long)]
    profile: bool,
    /// Only print the shape's config.json.
    #[arg(long, conflicts_with = "model")]
    pub print_config: bool,
}

#[derive(Serialize)]
pub struct Report {
    device: DeviceKind,
    dtype: Dtype,
    threads: usize,
    prompts: usize,
    prompt_tokens: usize,
    computed_tokens: usize,
    seconds: f64,
    prompt_tokens_per_s: f64,
    computed_tokens_per_s: f64,
    /// The better of the bare products' rates before and after the run.
    matmul_gflops: f64,
    /// The run's products with weights, as a share of what that rate would do in its time.
    matmul_share: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    agreement: Option<Agreement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ops: Option<Vec<OpTime>>,
}

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    /// Says where the prompts are wrong, and how.
    #[error("{0}")]
    BadPrompts(String),
    #[error("name a --model or a --shape")]
    NoModel,
    /// The config of a built-in shape is refused.
    #[error(transparent)]
    Shape(ModelError),
    #[error(transparent)]
    Run(#[from] RunError),
}

impl Options {
    /// The prompts in the file, if one is named.
    pub fn read_prompts(&self) -> Result<Option<Vec<Prompt>>, BenchError> {
        let Some(path) = &self.prompts else {
            return Ok(None);
        };
        let bad = |cause: String| BenchError::BadPrompts(format!("{}:{cause}", path.display()));
        let unreadable = |cause: io::Error| bad(format!(" {cause}"));
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let mut prompts = Vec::new();
        let mut number = 0;
        while let Some(line) = lines::read(&mut file).map_err(unreadable)? {
            number += 1;
            let bad = |cause: &str| bad(format!("{number}: {cause}"));
            let Line::Whole(line) = line else {
                return Err(bad("the line is over 1 MiB"));
            };
            let json = line
                .strip_prefix(BYTE_ORDER_MARK)
                .unwrap_or(&line)
                .trim_ascii();
            if number > MAX_PROMPTS {
                return Err(bad(&format!("over {MAX_PROMPTS} lines")));
            } else if !json.is_empty() {
                prompts
                    .push(serde_json::from_slice(json).map_err(|cause| bad(&cause.to_string()))?);
            }
        }
        if prompts.is_empty() {
            Err(bad(" no prompts".into()))
        } else {
            Ok(Some(prompts))
        }
    }

    fn random_questions(&self, vocab_size: usize) -> Vec<Question> {
        let mut generator = ChaCha8Rng::seed_from_u64(0);
        let question = |_| Question {
            tokens: (0..self.tokens)
                .map(|_| generator.random_range(0..vocab_size as u32))
                .collect(),
            options: RANDOM_OPTIONS,
        };
        (0..self.count).map(question).collect()
    }
}

pub fn run(
    options: &Options,
    prompts: Option<&[Prompt]>,
    device: &Device,
) -> Result<Report, BenchError> {
    match (&options.model, options.shape) {
        (Some(model), _) => {
            let package = Package::open(model).map_err(RunError::Model)?;
            let questions = match prompts {
                Some(prompts) => tokenize(&package.tokenizer, prompts)?,
                None => options.random_questions(package.decoder.config.vocab_size),
            };
            Ok(report(
                |backend| package.engine(backend),
                &questions,
                device,
                options,
            )?)
        }
        (None, Some(shape)) => {
            let decoder = shape.decoder().map_err(BenchError::Shape)?;
            let weights = RandomWeights::new(&decoder);
            let hidden = decoder.config.hidden_size;
            let bound = RANDOM_LOGIT_SD * (3.0 / hidden as f32).sqrt();
            let letters = InMemory::noise(MAX_OPTIONS, hidden, bound, 0);
            let engine = |backend| Engine::new(&decoder, &weights, &letters.stored(), backend);
            let questions = options.random_questions(decoder.config.vocab_size);
            Ok(report(engine, &questions, device, options)?)
        }
        (None, None) => Err(BenchError::NoModel),
    }
}

fn report<'a>(
    engine: impl Fn(Backend) -> Result<Engine<'a>, RunError>,
    questions: &[Question],
    device: &Device,
    options: &Options,
) -> Result<Report, RunError> {
    let backend = Backend::open(device)?;
    backend.check()?;
    let before = measure::matmul_rate(&backend)?;
    let (output, seconds) = measure::timed_run(&engine(backend.clone())?, questions)?;
    let rate = before.max(measure::matmul_rate(&backend)?);
    let agreement = if options.agree {
        let reference = backend.reference();
        reference.check()?;
        let (exact, _) = measure::timed_run(&engine(reference)?, questions)?;
        Some(measure::agreement(questions, &output.logits, &exact.logits))
    } else {
        None
    };
    let profile = options.profile.then(Profile::default);
    if let Some(profile) = &profile {
        measure::timed_run(&engine(backend.profiled(profile))?, questions)?;
    }
    let prompt_tokens = questions.iter().map(|question| question.tokens.len()).sum();
    Ok(Report {
        device: device.kind(),
        dtype: backend.device_and_dtype().1,
        threads: rayon::current_num_threads(),
        prompts: questions.len(),
        prompt_tokens,
        computed_tokens: output.computed_tokens,
        seconds,
        prompt_tokens_per_s: prompt_tokens as f64 / seconds,
        computed_tokens_per_s: output.computed_tokens as f64 / seconds,
        matmul_gflops: rate / 1e9,
        matmul_share: 2.0 * output.products as f64 / seconds / rate,
        agreement,
        ops: profile.map(|profile| profile.ops()),
    })
}

fn tokenize(tokenizer: &PromptTokenizer, prompts: &[Prompt]) -> Result<Vec<Question>, BenchError> {
    let question = |(prompt, number): (&Prompt, usize)| {
        let tokens = tokenizer.encode_prompt(prompt);
        let tokens =
            tokens.map_err(|cause| BenchError::BadPrompts(format!("prompt {number}: {cause}")))?;
        Ok(Question {
            tokens,
            options: prompt.options,
        })
    };
    prompts.iter().zip(1..).map(question).collect()
}
