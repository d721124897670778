//! The `doctor` command: prints what this machine lacks, and how to fix it.

use anyhow::anyhow;
use reax_common::text::sanitize;

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use super::signals::until_done;
use crate::exit;
use crate::owner::{Status, examine};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load()?;
    let checks = until_done(async { Ok(examine(&config).await) })?;
    if args.json {
        print_json(&checks)?;
    }
    for check in checks.iter().filter(|_| !args.json) {
        let status = match check.status {
            Status::Ok => "ok",
            Status::Skipped => "-",
            Status::Warning => "warn",
            Status::Failed => "FAIL",
        };
        print(format_args!(
            "{status:<4} {:<10} {}",
            check.name,
            sanitize(&check.detail)
        ))?;
        check
            .remedy
            .iter()
            .try_for_each(|remedy| print(format_args!("{:15} remedy: {remedy}", "")))?;
    }
    match checks
        .iter()
        .filter(|check| check.status == Status::Failed)
        .count()
    {
        0 => Ok(()),
        failed => Err(exit::refused(anyhow!(
            "{failed} of {} checks failed",
            checks.len()
        ))),
    }
}
