//! The `canary` command: the owner accepts a drift in the canary's answers.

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
