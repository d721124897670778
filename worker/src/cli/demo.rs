//! The `demo` command: prints the story and the standings of a small competition.

use std::net::SocketAddr;
use std::path::PathBuf;

use reax_api::{DEFAULT_LISTEN, status_table};
use reax_rules::model::SandboxKind;

use super::output::print;
use super::signals::until_signal;
use crate::demo::{DemoOptions, run_demo};
use crate::miner::DeviceChoice;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the worker's folder here [default: a temporary one]
    #[arg(long)]
    dir: Option<PathBuf>,
    #[arg(long, value_name = "ADDRESS", default_value_t = DEFAULT_LISTEN)]
    listen: SocketAddr,
    /// [default: docker if it answers, else process]
    #[arg(long, value_enum)]
    sandbox: Option<SandboxKind>,
    /// Where the models answer
    #[arg(long, value_enum, default_value_t = DeviceChoice::Cpu)]
    device: DeviceChoice,
    /// Leave out the entry from the Hub
    #[arg(long)]
    offline: bool,
    /// Exit after the table instead of serving on
    #[arg(long)]
    exit: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let temporary = tempfile::Builder::new().prefix("reax-demo-").tempdir()?;
    let options = DemoOptions {
        dir: args.dir.unwrap_or_else(|| temporary.path().into()),
        listen: args.listen,
        sandbox: args.sandbox,
        device: args.device,
        is_offline: args.offline,
    };
    let work = async {
        // If stdout fails, the table below says so.
        let demo = run_demo(&options, |sentence| drop(print(sentence))).await?;
        print(format_args!("\n{}", status_table(&demo.view)))?;
        if !args.exit {
            let address = demo.address;
            print(format_args!(
                "\nServing until Ctrl-C:\n  http://{address}/?q={}\n  http://{address}/v1/state",
                demo.champion_uid
            ))?;
            std::future::pending::<()>().await;
        }
        Ok(())
    };
    until_signal(work).map(drop)
}
