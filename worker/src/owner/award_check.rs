//! Holds an award that is about to be signed against the entries of a worker, since a mistyped one pays
//! nobody and no validator says so.

use anyhow::{Context, anyhow, bail};
use ed25519_dalek::SigningKey;
use reax_rules::approval::Award;
use reax_rules::owner::Subject;
use reax_rules::{CATEGORY, Hotkey, ImageRef};
use serde::Deserialize;

use super::context::OwnerContext;
use super::review::require_approval_key;
use crate::exit;
use crate::validator::Client;

const MAX_REPLY_BYTES: usize = 32 << 20;

/// What the API tells of an entry, and of the live engine track.
#[derive(Deserialize)]
struct Entries {
    items: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    model: Option<String>,
    image: Option<ImageRef>,
}

/// Returns the award as it is to be signed.
pub fn check_in_folder(
    context: &OwnerContext,
    award: Award,
    key: &SigningKey,
) -> anyhow::Result<Award> {
    require_approval_key(&context.config, key)?;
    let state = &context.state;
    let models = state.model.entries.keys().copied().map(Subject::Model);
    let engines = state.engine.entries.keys().copied().map(Subject::Engine);
    let known = (models.chain(engines)).filter_map(|subject| state.award(subject, context.now));
    require_among(
        &award,
        known.filter(|known| known.hotkey == award.hotkey).collect(),
    )?;
    let subject = state.subject_of(&award);
    if !state
        .placed(context.rules())
        .any(|placed| Some(placed) == subject)
    {
        tracing::warn!("that entry has no title or place, so this pays only if it gets one");
    }
    Ok(state.unrevoked(award))
}

pub async fn check_at_api(client: &Client, award: &Award, hotkey: &Hotkey) -> anyhow::Result<()> {
    let read = async |path: &str| {
        let body = client.body(path, MAX_REPLY_BYTES).await;
        body.map_err(exit::host_fault)
    };
    let state: serde_json::Value = serde_json::from_slice(&read("v1/state").await?)?;
    let entries = read(&format!("v1/entries?limit=200&q={}", hotkey.as_str())).await?;
    let Entries { items } =
        serde_json::from_slice(&entries).context("cannot read the worker's entries")?;
    let award_of = |entry: Listed| {
        let (track, submission_id) = match entry.model {
            Some(model) => (CATEGORY, model),
            None => (
                state["engine"]["track"].as_str()?,
                format!("sha256:{}", entry.image?.digest.as_str()),
            ),
        };
        Some(Award {
            track_id: track.into(),
            submission_id,
            ..award.clone()
        })
    };
    require_among(award, items.into_iter().filter_map(award_of).collect())
}

/// `known` are the awards of the hotkey's entries.
fn require_among(award: &Award, known: Vec<Award>) -> anyhow::Result<()> {
    let check = || {
        let same_submission = known
            .iter()
            .find(|known| known.submission_id == award.submission_id);
        match same_submission {
            _ if known.iter().any(|known| known.is_same(award)) => Ok(()),
            Some(other) => bail!(
                "that entry is of the track {:?}, not {:?}",
                other.track_id,
                award.track_id
            ),
            None if known.is_empty() => bail!("the worker has no entry of that hotkey"),
            None => bail!(
                "that hotkey has not committed {}; `reax-worker review` shows what it has",
                award.submission_id
            ),
        }
    };
    check().map_err(|why| {
        exit::refused(anyhow!(
            "{why}. Nothing is signed; --unchecked signs all the same"
        ))
    })
}
