//! The flags that miners' commands share.

use std::path::PathBuf;

use reax_rules::model::SandboxKind;

use crate::miner::{DeviceChoice, ItemRun, LocalRun};

pub const SANDBOX_HELP: &str =
    "[default: docker where an engine is available, and process elsewhere]";

#[derive(clap::Args)]
pub struct LocalRunArgs {
    #[arg(long, value_enum, help = SANDBOX_HELP)]
    sandbox: Option<SandboxKind>,
    /// Where the model runs
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// A runner image that the Docker engine has [default: built from the local runner]
    #[arg(long)]
    image: Option<String>,
}

#[derive(clap::Args)]
pub struct ItemRunArgs {
    /// A model folder, or a Hub repo
    #[arg(long, value_name = "DIR|REPO[@REV]")]
    model: PathBuf,
    /// JSON Lines of v5 or v4 items
    #[arg(long, value_name = "FILE")]
    items: PathBuf,
    /// The JSON Lines file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Picks the options that are served where a question has over 26
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    run: LocalRunArgs,
}

impl From<LocalRunArgs> for LocalRun {
    fn from(args: LocalRunArgs) -> Self {
        Self {
            device: args.device,
            sandbox: args.sandbox,
            image: args.image,
        }
    }
}

impl From<ItemRunArgs> for ItemRun {
    fn from(args: ItemRunArgs) -> Self {
        Self {
            model: args.model,
            items: args.items,
            out: args.out,
            seed: args.seed,
            run: args.run.into(),
        }
    }
}
