//! What goes to stderr: for people, or one JSON object a line.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use crate::config::variables;

static FORMAT: OnceLock<Format> = OnceLock::new();

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn start(format: Format, usual_level: tracing::Level) {
    // `RUST_LOG` applies to no library: bollard's trace would print the sandbox's input and output.
    let level = std::env::var("RUST_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    let level = level.or_else(variables::log_level).unwrap_or(usual_level);
    // A target is matched by its start, so this names each of our crates.
    let ours = format!("off,reax_={}", level.max(tracing::Level::INFO));
    // The spans are of level `INFO`. They stay on below that, so that a warning still names its job.
    let by_level = filter_fn(move |logged| logged.is_span() || *logged.level() <= level);
    let logs = tracing_subscriber::fmt()
        // Its report of a failed write panics if stderr is on a full disk.
        .log_internal_errors(false)
        .with_env_filter(EnvFilter::new(ours))
        .with_target(false)
        .with_writer(io::stderr);
    match FORMAT.get_or_init(|| format) {
        Format::Text => logs
            .with_ansi(io::stderr().is_terminal())
            .finish()
            .with(by_level)
            .init(),
        Format::Json => logs
            .json()
            .flatten_event(true)
            .finish()
            .with(by_level)
            .init(),
    }
}

/// Reports the error that ends a command.
pub fn fatal(message: &str) {
    match FORMAT.get() {
        Some(Format::Json) => tracing::error!("{message}"),
        _ => drop(writeln!(io::stderr(), "error: {message}")),
    }
}
