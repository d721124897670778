//! `canary`: the owner's word on a runner or a driver whose answers have drifted.

use super::config_arg::ConfigArg;
use super::output::print;
use crate::owner::reset_canary;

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
    reset_canary(&config.load()?)?;
    print("The next cycle takes the canary's answers as its reference.")
}
