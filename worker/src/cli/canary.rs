//! `canary`: the owner's word on a runner or a driver whose answers have drifted.

use super::{ConfigArg, print};
use crate::scheduler::{CanaryPass, CanaryReference};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take the canary's next answers as its reference
    Reset,
}

pub fn run(
    Args {
        command: Command::Reset,
        config,
    }: Args,
) -> anyhow::Result<()> {
    let store = Store::open(&config.load()?.store_path())?;
    store.remove_note::<CanaryReference>("")?;
    store.remove_note::<CanaryPass>("")?;
    print("The next cycle takes the canary's answers as its reference.")
}
