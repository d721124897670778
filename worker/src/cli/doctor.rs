//! `doctor`: what this machine lacks, and how to mend it.

use anyhow::anyhow;
use reax_common::text::sanitize;

use super::config_arg::ConfigArg;
use super::output::print;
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
        print(format_args!("{:#}", serde_json::json!(checks)))?;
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
            .try_for_each(|it| print(format_args!("{:15} remedy: {it}", "")))?;
    }
    match checks
        .iter()
        .filter(|it| it.status == Status::Failed)
        .count()
    {
        0 => Ok(()),
        failed => Err(exit::refused(anyhow!(
            "{failed} of {} checks failed",
            checks.len()
        ))),
    }
}
