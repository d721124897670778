//! The `eval` command: a miner's model answers an item file.

use std::path::PathBuf;

use reax_rules::model::SandboxKind;

use super::signals::until_done;
use crate::miner::{DeviceChoice, EvalOptions, LocalRun, evaluate_model};

#[derive(clap::Args)]
pub struct Args {
    /// A model folder, or a Hub repo
    #[arg(long, value_name = "DIR|REPO[@REV]")]
    model: PathBuf,
    /// JSON Lines of v5 or v4 items
    #[arg(long, value_name = "FILE")]
    items: PathBuf,
    /// Where the answers go, one {"id", "probs"} line per item
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// Picks the options that are served where a question has over 26
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A runner image that the Docker engine has [default: built from the local runner]
    #[arg(long)]
    image: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        model,
        items,
        out,
        sandbox,
        device,
        seed,
        image,
    } = args;
    let run = LocalRun {
        device,
        sandbox,
        image,
    };
    until_done(evaluate_model(&EvalOptions {
        model,
        items,
        out,
        seed,
        run,
    }))
}
