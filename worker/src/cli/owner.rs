//! The `init`, `run` and `status` commands.

use std::path::PathBuf;

use jiff::Timestamp;
use reax_api::status_table;

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use super::shadow::print_shadow_report;
use super::signals::until_signal;
use crate::config::{FILE_NAME, paths};
use crate::owner::{Standings, Worker, standings};

#[derive(clap::Args)]
pub struct InitArgs {
    dir: PathBuf,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    config: ConfigArg,
    /// Do what is due now and exit, without serving the API
    #[arg(long)]
    once: bool,
    /// Run the engine track, and the other only with --spec
    #[arg(long)]
    engine: bool,
    /// Run the generalist track, and the other only with --engine
    #[arg(long)]
    spec: bool,
    /// Publish nothing, and report where upstream's state files differ [default: those in remote.dir]
    #[arg(long, value_name = "DIR")]
    shadow: Option<Option<PathBuf>>,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    config: ConfigArg,
    /// Print what /v1/state holds, each UID's entry, and why the last cycle abstained
    #[arg(long)]
    json: bool,
}

pub fn init(args: InitArgs) -> anyhow::Result<()> {
    let config = paths::init(&args.dir)?;
    let key = hex::encode(paths::read_signer(&config)?.key.verifying_key());
    let file = args.dir.join(FILE_NAME);
    let file = file.display();
    let snapshot = config.chain.snapshot.display();
    print(format_args!(
        "Made {file}, a secret, a signing key and a store. Give validators the public key:\n  {key}\nNext:\n  \
         1. Name your pools under [pools], or try `reax-worker pool generate --config {file}`.\n  \
         2. Name a node in chain.endpoints, or keep the commitments in {snapshot}.\n  \
         3. Run `reax-worker doctor --config {file}`, and then `reax-worker run --config {file}`."
    ))
}

pub fn run(args: RunArgs) -> anyhow::Result<()> {
    let mut config = args.config.load()?;
    if args.engine || args.spec {
        config.engine.enabled = args.engine;
        config.worker.generalist = args.spec;
    }
    config.shadow = args
        .shadow
        .map(|dir| dir.unwrap_or_else(|| config.remote.dir.clone()));
    let work = async {
        let mut worker = Worker::open(config).await?;
        if !args.once {
            return worker.run().await;
        }
        let cycle = worker.run_once().await;
        let shadow = worker.shadow_report().await.and_then(|found| {
            found.map_or(Ok(()), |(report, file)| print_shadow_report(&report, file))
        });
        cycle.and(shadow)
    };
    until_signal(work).map(drop)
}

pub fn status(args: StatusArgs) -> anyhow::Result<()> {
    let Standings {
        view,
        blocked_reasons,
    } = standings(&args.config.load()?, Timestamp::now())?;
    if args.json {
        let mut status = view.status();
        status["abstentions"] = blocked_reasons.into();
        return print_json(&status);
    }
    print(status_table(&view))?;
    blocked_reasons
        .iter()
        .try_for_each(|why| print(format_args!("The last cycle abstained: {why}")))
}
