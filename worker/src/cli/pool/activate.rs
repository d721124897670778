//! The `pool activate` command: switches to a new pool version at a stated time.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::cli::config_arg::ConfigArg;
use crate::cli::output::print_order;
use crate::owner::activate_pool;

#[derive(clap::Args)]
pub struct Args {
    /// The version's folder, with its panel statistics. It must stay there
    #[arg(long)]
    dir: PathBuf,
    /// Such as 2027-01-04T15:00:00Z, or now. It replaces an activation that is still to come
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Timestamp,
    /// It is published
    #[arg(long, default_value = "fresh items")]
    reason: String,
    /// Check the version, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: ConfigArg,
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    let now = Timestamp::now();
    let time = if text == "now" {
        now
    } else {
        text.parse().map_err(|why| format!("{why}"))?
    };
    (time >= now)
        .then_some(time)
        .ok_or("it has passed; write now".into())
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut context = args.config.open()?;
    print_order(&activate_pool(
        &mut context,
        &args.dir,
        args.at,
        &args.reason,
        args.dry_run,
    )?)
}
