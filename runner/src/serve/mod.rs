//! `reax-runner serve`: the engine contract, with resident weights and batching across requests.
//!
//! One thread speaks HTTP and tokenizes. The calling thread, which belongs to the rayon pool, loads
//! the model and then computes whatever the first has queued.

mod error;
mod http;
mod queue;
mod refusal;
mod reply;
mod request;
mod socket;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use reax_protocol::engine::{MODEL_DIR_ENV, MODEL_ID_ENV, SOCKET_ENV, TOKEN_FILE_ENV};
use reax_protocol::prompt::TEMPERATURE;
use tokio::sync::mpsc;

use crate::error::RunError;
use crate::ops::{Backend, Device};
use crate::package::Package;
pub use error::ServeError;
use http::{Service, Token};

/// Requests that are being read or wait for a wave.
const MAX_WAITING: u16 = 256;
const MAX_TEMPERATURE: f64 = 100.0;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_name = "DIR", env = MODEL_DIR_ENV)]
    model: PathBuf,
    /// The Unix socket to create.
    #[arg(long, value_name = "PATH", env = SOCKET_ENV)]
    socket: PathBuf,
    /// Holds the token that requests must carry.
    #[arg(long, value_name = "PATH", env = TOKEN_FILE_ENV)]
    token_file: PathBuf,
    /// What replies call the model.
    #[arg(long, value_name = "NAME", env = MODEL_ID_ENV, default_value = "reax-runner")]
    model_id: String,
    /// Divides the option logits before the softmax.
    #[arg(long, value_name = "T", default_value_t = TEMPERATURE, value_parser = temperature)]
    temperature: f64,
    /// The most requests in one wave; 1 turns batching off.
    #[arg(long, value_name = "N", env = "REAX_MAX_BATCH", default_value_t = MAX_WAITING)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_WAITING)))]
    max_batch: u16,
}

/// Returns only if it cannot serve: SIGTERM and SIGINT end the process.
pub fn run(options: &Options, device: &Device) -> Result<(), ServeError> {
    let (sender, mut waiting) = mpsc::channel(MAX_WAITING.into());
    let ready = Arc::new(OnceLock::new());
    let service = Service {
        token: Token::read(&options.token_file)?,
        model_id: options.model_id.clone(),
        temperature: options.temperature,
        package: Arc::clone(&ready),
        queue: sender,
    };
    let _socket = socket::listen(&options.socket, http::router(service))?;

    eprintln!("reax-runner: loading {}", options.model.display());
    let backend = Backend::open(device)?;
    backend.check()?;
    let package = Arc::new(Package::open(&options.model).map_err(RunError::Model)?);
    let engine = package.engine(backend)?.into_resident()?;
    // The first wave warms up the memory and the kernels, and shows that the model runs at all.
    engine.run(&[&package.tokenizer.encode("")?], |_| Ok(()))?;
    let threads = rayon::current_num_threads();
    let max_batch = options.max_batch;
    eprintln!("reax-runner: ready; threads: {threads}, max batch: {max_batch}");
    ready.get_or_init(|| Arc::clone(&package));

    while let Some(wave) =
        queue::next_wave(&mut waiting, max_batch.into(), engine.budget.wave_tokens)
    {
        queue::compute(wave, &|prompts| Ok(engine.run(prompts, |_| Ok(()))?.logits));
    }
    Err(ServeError::Stopped)
}

fn temperature(text: &str) -> Result<f64, String> {
    let value = text
        .parse()
        .ok()
        .filter(|&value| value > 0.0 && value <= MAX_TEMPERATURE);
    value.ok_or_else(|| format!("expected a number above 0 and at most {MAX_TEMPERATURE}"))
}
