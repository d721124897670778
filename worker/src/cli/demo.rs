//! `demo`: a whole small competition, with the real worker on a clock that skips the waits.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use ed25519_dalek::SigningKey;
use reax_protocol::inspect::{MANIFEST_FILE, Manifest};
use reax_rules::admission::{CATEGORY, MANIFEST_SCHEMA};
use reax_rules::approval::{ApprovalFile, Award};
use reax_rules::{Coldkey, Commitment, Hotkey, ModelRef, Stage, next_due};
use sealed_pools::{GenerateOptions, generate_pool};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::owner::{home_exit, open_worker, print_status, serve_api};
use super::print;
use super::signals::until_signal;
use crate::chain::{BlockHash, Row, Snapshot};
use crate::common::clock::Clock;
use crate::common::text::error_chain;
use crate::config::{Config, DEFAULT_LISTEN, FILE_NAME, paths};
use crate::demo::{DemoEngine, engine};
use crate::exit;
use crate::jobs::model::samples;
use crate::jobs::model_files::{Cache, Hub, Pinned, Role, folder, path_in};
use crate::jobs::sandbox::{SandboxKind, image};
use crate::miner::{DeviceChoice, open_on};

const HUB_ENTRY: &str =
    "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac";
const HUB_BASE: &str = "HuggingFaceTB/SmolLM2-135M@93efa2f097d58c2a74874c7e644dbc9b0cee75a2";
const LICENCE: &str = include_str!("../../../LICENSE");
/// A first draw, a close call, a confirmation and a slot need four; the rest is for engines and retries.
const MAX_CYCLES: usize = 40;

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
    let dir = args.dir.as_deref().unwrap_or(temporary.path());
    until_signal(compete(&args, dir)).map(drop)
}

async fn compete(args: &Args, dir: &Path) -> anyhow::Result<()> {
    let (config, engine) = set_up_worker(args, dir).await?;
    let mut entries = stage_samples(&config)?;
    if !args.offline {
        match stage_hub_entry(&config).await {
            Ok(entry) => entries.push(entry),
            Err(error) => tracing::warn!("leaving out {HUB_ENTRY}: {}", error_chain(&*error)),
        }
    }
    commit(&config, &entries, engine)?;

    let clock = Clock::default();
    let mut worker = open_worker(config.clone(), clock.clone()).await?;
    let address = serve_api(&worker, &config.api).await?;
    for _ in 0..MAX_CYCLES {
        // The engine track's host faults cost nothing, and it tries again by itself.
        let reasons = worker.cycle().await;
        if let Some(why) = reasons
            .iter()
            .find(|why| !why.starts_with("the engine track"))
        {
            return Err(exit::host_fault(anyhow!("the cycle abstained: {why}")));
        }
        let entries = || worker.state().entries.values();
        if entries().any(|entry| entry.stage == Stage::CloseCall) {
            continue;
        }
        // A crowning sends the others back to the queue; the demo ends with the first.
        match next_due(worker.state(), &config.rulebook, clock.now())
            .filter(|_| worker.state().title.is_none())
        {
            Some(due) => {
                tracing::info!("the clock skips to {due:.0}");
                clock.skip_to(due);
            }
            None => break,
        }
    }

    print_status(&config, &clock, false)?;
    let champion = worker
        .state()
        .holders()
        .first()
        .and_then(|id| worker.state().entries.get(id));
    let champion = champion
        .ok_or_else(|| exit::refused(anyhow!("no entry was crowned")))?
        .commitment
        .clone();
    approve(&config, &champion)?;
    worker.refresh();
    if !args.exit {
        print(format_args!(
            "\nServing until Ctrl-C:\n  http://{address}/?q={}\n  http://{address}/v1/state",
            champion.uid
        ))?;
        std::future::pending::<()>().await;
    }
    Ok(())
}

async fn set_up_worker(args: &Args, dir: &Path) -> anyhow::Result<(Config, Option<DemoEngine>)> {
    let sandbox = match args.sandbox {
        Some(kind) => kind,
        None if image::connect().await.is_ok() => SandboxKind::Docker,
        None => {
            tracing::warn!("no Docker engine answers, so the demo uses the process sandbox");
            SandboxKind::Process
        }
    };
    let device = open_on(args.device, sandbox, None).await?.settings().device;
    let weights = paths::init(dir).map_err(home_exit)?.engine.weights;
    let engine = match sandbox {
        SandboxKind::Docker => Some(engine::build(&weights).await.map_err(exit::host_fault)?),
        SandboxKind::Process => None,
    };
    let settings = json!({
        "api": { "listen": args.listen },
        "models": { "hub": false },
        "sandbox": { "kind": sandbox, "device": device },
        "engine": { "enabled": engine.is_some(), "pull": false },
        "remote": { "approval_key": hex::encode(owner_key().verifying_key()) },
        "rulebook": [{
            // A tenth of a real draw, so that two cores finish in minutes.
            "draw": { "t_items": 54, "n_items": 36, "public_items": 10, "min_per_type": 4 },
            "queue": { "runs_per_hour": 100, "cycle_s": 0 },
            // The samples were trained from scratch, so they keep nothing of their base.
            "copies": { "base_cosine": 0 },
            "engine": engine.as_ref().map_or(json!({}), |engine| engine.rules.clone()),
        }],
    });
    let path = dir.join(FILE_NAME);
    std::fs::write(&path, toml::to_string(&settings)?)?;
    let config = Config::load(&path)?;
    let size = GenerateOptions {
        items_per_type: 300,
        v4_items: 1000,
        ..Default::default()
    };
    generate_pool(&config.pools.v5_dir, &size)?;
    Ok((config, engine))
}

/// The demo's owner, whose key is no secret.
fn owner_key() -> SigningKey {
    SigningKey::from_bytes(&[1; 32])
}

/// Does what the owner would: signs the champion's award.
fn approve(config: &Config, champion: &Commitment) -> anyhow::Result<()> {
    let (hotkey, submission_id) = (champion.hotkey.as_str().into(), champion.model.to_string());
    let approved_at = jiff::Timestamp::now().as_second();
    let award = Award {
        approved_at,
        expires_at: None,
        hotkey,
        submission_id,
        track_id: CATEGORY.into(),
    };
    let mut file = ApprovalFile::default();
    file.approvals.push(award.sign(&owner_key())?);
    Ok(std::fs::write(
        &config.remote.approvals,
        serde_json::to_vec_pretty(&file)?,
    )?)
}

/// An entry's model and its declared base, both in the worker's model folder.
struct Staged {
    model: ModelRef,
    base: ModelRef,
}

fn stage_samples(config: &Config) -> anyhow::Result<Vec<Staged>> {
    let stage = |name: &str| -> anyhow::Result<ModelRef> {
        let revision = hex::encode(Sha256::digest(name));
        let model = format!("sample-{name}/{name}@{revision:.40}").parse()?;
        samples::write(name, &path_in(&config.models.folder, &model))?;
        Ok(model)
    };
    let base = stage(samples::BASE)?;
    let entry = |name| {
        Ok(Staged {
            model: stage(name)?,
            base: base.clone(),
        })
    };
    samples::TRAINED.into_iter().map(entry).collect()
}

async fn stage_hub_entry(config: &Config) -> anyhow::Result<Staged> {
    let entry = Staged {
        model: HUB_ENTRY.parse()?,
        base: HUB_BASE.parse()?,
    };
    let cache = Cache::unlimited(Hub::of_user()?);
    for model in [&entry.model, &entry.base] {
        let cached = cache
            .fetch(model, Role::Other, &Pinned::default())
            .await?
            .dir;
        folder::stage(&cached, &path_in(&config.models.folder, model))?;
    }
    Ok(entry)
}

/// Does what each miner would: adds a manifest and a licence file, and commits.
fn commit(config: &Config, entries: &[Staged], engine: Option<DemoEngine>) -> anyhow::Result<()> {
    let mut commitments = Vec::new();
    for (Staged { model, base }, uid) in entries.iter().zip(1..) {
        let hotkey = Hotkey::from_account(&rand::random());
        let manifest = Manifest {
            schema: MANIFEST_SCHEMA.into(),
            category: CATEGORY.into(),
            hotkey: hotkey.as_str().into(),
            base_model: base.to_string(),
            licence: "apache-2.0".into(),
        };
        let dir = path_in(&config.models.folder, model);
        folder::write_readable(
            &dir.join(MANIFEST_FILE),
            &serde_json::to_vec_pretty(&manifest)?,
        )?;
        folder::write_readable(&dir.join("LICENSE"), LICENCE.as_bytes())?;
        let coldkey = Coldkey::from_account(&rand::random());
        commitments.push(Row::new(
            uid,
            hotkey,
            coldkey,
            uid.into(),
            &model.commitment_text(),
        ));
    }
    if let Some(DemoEngine { hotkey, image, .. }) = engine {
        let (uid, coldkey) = (
            entries.len() as u16 + 1,
            Coldkey::from_account(&rand::random()),
        );
        commitments.push(Row::new(
            uid,
            hotkey,
            coldkey,
            uid.into(),
            &image.commitment_text(engine::TRACK)?,
        ));
    }
    let block_hash = BlockHash::from_bytes(rand::random());
    let snapshot = serde_json::to_vec_pretty(&Snapshot::new(100, block_hash, commitments))?;
    std::fs::write(&config.chain.snapshot, snapshot).context("cannot write the commitments")
}
