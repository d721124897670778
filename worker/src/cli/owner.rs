//! The owner's commands: `init`, `run` and `status`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use tokio::net::TcpListener;

use super::shadow::Shadow;
use super::signals::until_signal;
use super::{ConfigArg, print};
use crate::api::{Activity, Facts, View, serve, status_table};
use crate::common::clock::Clock;
use crate::common::files;
use crate::common::text::sanitize;
use crate::config::paths::{self, PathsError};
use crate::config::{ApiSettings, Config, FILE_NAME, variables};
use crate::exit;
use crate::scheduler::{StartError, Worker};
use crate::store::{Store, StoreError};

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

pub fn home_exit(error: PathsError) -> anyhow::Error {
    match error {
        PathsError::Exists(_) | PathsError::Locked(_) | PathsError::SecretExposed(_) => {
            exit::refused(error)
        }
        _ => exit::bad_input(error),
    }
}

pub fn init(args: InitArgs) -> anyhow::Result<()> {
    let config = paths::init(&args.dir).map_err(home_exit)?;
    let key = hex::encode(
        paths::read_signing_key(&config)
            .map_err(home_exit)?
            .verifying_key(),
    );
    let file = args.dir.join(FILE_NAME);
    let (file, snapshot) = (file.display(), config.chain.snapshot.display());
    print(format_args!(
        "Made {file}, a secret, a signing key and a store. Give validators the public key:\n  {key}\nNext:\n  \
         1. Name your pools under [pools], or try `reax-worker pool generate --config {file}`.\n  \
         2. Name a node in chain.endpoints, or keep the commitments in {snapshot}.\n  \
         3. Run `reax-worker doctor --config {file}`, and then `reax-worker run --config {file}`."
    ))
}

pub async fn open_worker(config: Config, clock: Clock) -> anyhow::Result<Worker> {
    Worker::open(config, clock).await.map_err(start_exit)
}

pub fn start_exit(error: StartError) -> anyhow::Error {
    match error {
        StartError::Home(error) => home_exit(error),
        StartError::Exposed
        | StartError::InStateDir(_)
        | StartError::Store(StoreError::Restored) => exit::refused(error),
        StartError::Store(_) => exit::bad_input(error),
        StartError::Sandbox(_)
        | StartError::Hub(_)
        | StartError::Probe(_)
        | StartError::PathsDiffer(_)
        | StartError::Remote(_) => exit::host_fault(error),
    }
}

pub async fn serve_api(worker: &Worker, api: &ApiSettings) -> anyhow::Result<SocketAddr> {
    let (address, token) = (
        api.listen,
        api.token_file
            .as_deref()
            .map(files::read_token)
            .transpose()?,
    );
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}; choose another"));
    let listener = listener.map_err(exit::host_fault)?;
    let address = listener.local_addr()?;
    serve(listener, worker.feed(), api, token);
    tracing::info!("serving the API on http://{address}");
    Ok(address)
}

pub fn run(args: RunArgs) -> anyhow::Result<()> {
    let mut config = args.config.load()?;
    if args.engine || args.spec {
        (config.engine.enabled, config.worker.generalist) = (args.engine, args.spec);
    }
    let ignored = variables::ignored();
    if !ignored.is_empty() {
        tracing::warn!(
            "these variables have no meaning here, and are ignored: {}",
            sanitize(&ignored.join(", "))
        );
    }
    config.shadow = args
        .shadow
        .map(|dir| dir.unwrap_or_else(|| config.remote.dir.clone()));
    let mut shadow = config
        .shadow
        .as_deref()
        .map(|dir| Shadow::open(dir, &config))
        .transpose()?;
    let (api, poll) = (
        config.api.clone(),
        Duration::from_secs(config.worker.poll_s.get().into()),
    );
    let work = async {
        let mut worker = open_worker(config, Clock::default()).await?;
        if args.once {
            let cycle = whole_cycle(&mut worker).await;
            return match &mut shadow {
                Some(shadow) => cycle.and(shadow.print(&worker).await),
                None => cycle,
            };
        } else if shadow.is_none() {
            serve_api(&worker, &api).await?;
        }
        loop {
            let next = Instant::now() + poll;
            worker.cycle_for(poll).await;
            if let Some(shadow) = &mut shadow {
                shadow.log(&worker).await;
            }
            worker.rest(next).await;
        }
    };
    until_signal(work).map(drop)
}

/// A cycle that fails if it abstains.
pub async fn whole_cycle(worker: &mut Worker) -> anyhow::Result<()> {
    match worker.cycle().await.join("; ") {
        reasons if reasons.is_empty() => Ok(()),
        reasons => Err(exit::host_fault(anyhow!("the cycle abstained: {reasons}"))),
    }
}

pub fn status(args: StatusArgs) -> anyhow::Result<()> {
    print_status(&args.config.load()?, &Clock::default(), args.json)
}

pub fn print_status(config: &Config, clock: &Clock, json: bool) -> anyhow::Result<()> {
    let store = Store::open_read_only(&config.store_path())?;
    let (state, abstentions) = (store.state()?, store.abstentions()?);
    let activity = match (abstentions.is_empty(), &state.open_draw) {
        (false, _) => Activity::Abstaining,
        (true, Some(_)) => Activity::Evaluating,
        (true, None) => Activity::Idle,
    };
    let public_key = paths::read_signing_key(config)
        .map_err(home_exit)?
        .verifying_key();
    let (now, ignored) = (clock.now(), &Default::default());
    let view = View::of(&Facts {
        state: &state,
        config,
        store: &store,
        activity,
        now,
        chain: None,
        ignored,
        public_key,
    })?;
    if json {
        let mut status = view.status();
        status["abstentions"] = abstentions.into();
        return print(format_args!("{status:#}"));
    }
    print(status_table(&view))?;
    abstentions
        .iter()
        .try_for_each(|why| print(format_args!("The last cycle abstained: {why}")))
}
