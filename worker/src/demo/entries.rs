//! Does what the demo's miners would: packages their models, and commits them.

use anyhow::Context;
use reax_common::text::error_chain;
use reax_jobs::model::samples;
use reax_jobs::model_files::{Cache, Hub, Pinned, Role, folder, path_in};
use reax_protocol::inspect::{MANIFEST_FILE, Manifest};
use reax_rules::model::admission::MANIFEST_SCHEMA;
use reax_rules::{CATEGORY, Coldkey, Hotkey, ModelRef};
use sha2::{Digest, Sha256};

use super::engine::{DemoEngine, TRACK};
use crate::chain::{BlockHash, Row, Snapshot};
use crate::config::Config;

const HUB_ENTRY: &str =
    "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac";

const HUB_BASE: &str = "HuggingFaceTB/SmolLM2-135M@93efa2f097d58c2a74874c7e644dbc9b0cee75a2";

const LICENCE: &str = include_str!("../../../LICENSE");

/// Puts the samples, and the entry from the Hub unless `is_offline`, into the worker's folder and snapshot.
pub async fn enter_all(
    config: &Config,
    engine: Option<DemoEngine>,
    is_offline: bool,
) -> anyhow::Result<()> {
    let mut entries = stage_samples(config)?;
    if !is_offline {
        match stage_hub_entry(config).await {
            Ok(entry) => entries.push(entry),
            Err(error) => tracing::warn!("leaving out {HUB_ENTRY}: {}", error_chain(&*error)),
        }
    }
    commit(config, &entries, engine)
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
        let cached = cache.fetch(model, Role::Other, &Pinned::default).await?.dir;
        folder::stage(&cached, &path_in(&config.models.folder, model))?;
    }
    Ok(entry)
}

/// Adds a manifest and a licence file to each model, and writes the snapshot.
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
        let uid = entries.len() as u16 + 1;
        let coldkey = Coldkey::from_account(&rand::random());
        commitments.push(Row::new(
            uid,
            hotkey,
            coldkey,
            uid.into(),
            &image.commitment_text(TRACK)?,
        ));
    }
    let block_hash = BlockHash::from_bytes(rand::random());
    let snapshot = serde_json::to_vec_pretty(&Snapshot::new(100, block_hash, commitments))?;
    std::fs::write(&config.chain.snapshot, snapshot).context("cannot write the commitments")
}
