//! Does what the demo's owner would: sets a worker up, and signs the champion's award.

use std::net::SocketAddr;
use std::path::PathBuf;

use ed25519_dalek::SigningKey;
use reax_jobs::sandbox::SandboxSettings;
use reax_jobs::sandbox::image;
use reax_rules::CATEGORY;
use reax_rules::approval::{ApprovalFile, Award};
use reax_rules::model::{Commitment, SandboxKind};
use sealed_pools::{GenerateOptions, generate_pool};
use serde_json::json;

use super::engine::{DemoEngine, build_engine};
use crate::config::{Config, FILE_NAME, paths};
use crate::exit;
use crate::miner::{DeviceChoice, open_on};

pub async fn set_up_worker(options: &DemoOptions) -> anyhow::Result<(Config, Option<DemoEngine>)> {
    let sandbox = match options.sandbox {
        Some(kind) => kind,
        None if image::connect().await.is_ok() => SandboxKind::Docker,
        None => {
            tracing::warn!("Docker is not available, so the demo uses the process sandbox");
            SandboxKind::Process
        }
    };
    let settings = SandboxSettings {
        kind: sandbox,
        ..Default::default()
    };
    let device = open_on(options.device, settings).await?.settings().device;
    let weights = paths::init(&options.dir)?.engine.weights;
    let engine = match sandbox {
        SandboxKind::Docker => Some(build_engine(&weights).await.map_err(exit::host_fault)?),
        SandboxKind::Process | SandboxKind::Kubernetes => None,
    };
    let settings = json!({
        "api": { "listen": options.listen },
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
    let path = options.dir.join(FILE_NAME);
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

pub fn approve(config: &Config, champion: &Commitment, now: jiff::Timestamp) -> anyhow::Result<()> {
    let hotkey = champion.hotkey.as_str().into();
    let submission_id = champion.model.to_string();
    let approved_at = now.as_second();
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

pub struct DemoOptions {
    /// Becomes the worker's folder.
    pub dir: PathBuf,
    pub listen: SocketAddr,
    /// Without one, Docker if it is available.
    pub sandbox: Option<SandboxKind>,
    pub device: DeviceChoice,
    /// Leaves out the entry from the Hub.
    pub is_offline: bool,
}
