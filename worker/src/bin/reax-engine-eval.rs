//! `reax-engine-eval`: `reax-worker engine-eval` under upstream's name.

use clap::Parser;
use reax_worker::cli::{Cli, EngineEval};

fn main() -> std::process::ExitCode {
    reax_common::core_dumps::forbid();
    reax_worker::cli::report(Cli::from(EngineEval::parse()).run())
}
