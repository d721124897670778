//! The fingerprint of every entry and base, which outlives their files.

use reax_protocol::fingerprint::{Fingerprint, Hashes, PART_VALUES, PROBE_OPTIONS, Part};
use reax_rules::ModelRef;
use reax_rules::model::ProbeKey;
use rusqlite::{OptionalExtension, Transaction, params};
use serde::Deserialize;

use crate::connection::Store;
use crate::error::{Result, StoreError, StoreFailure};
use crate::notes::LostFingerprint;

/// The hashes, `has_usual_tokenizer`, the answers and `has_early_rope_switch`. Before store format
/// 4 no model could have the last.
#[derive(Deserialize)]
struct Summary(
    Hashes,
    bool,
    Vec<Option<[f32; PROBE_OPTIONS]>>,
    #[serde(default)] bool,
);

impl Store {
    /// Whether the model's fingerprint was lost with a disk, and could not be taken again.
    pub fn has_lost_fingerprint(&self, model: &ModelRef) -> Result<bool> {
        let is_noted = self.note::<LostFingerprint>(&model.to_string())?.is_some();
        Ok(is_noted && self.fingerprinted(model)?.is_none())
    }

    /// The digest of the files that the model's fingerprint was taken from, if it has one.
    pub fn fingerprinted(&self, model: &ModelRef) -> Result<Option<String>> {
        let query = "SELECT digest FROM fingerprints WHERE model = ?";
        Ok(self
            .connection
            .query_row(query, [model.to_string()], |row| row.get(0))
            .optional()?)
    }

    /// Fails if fingerprints of this key could not be compared with the stored ones.
    pub fn check_key(&self, key: &ProbeKey) -> Result<()> {
        let mut other = self
            .connection
            .prepare("SELECT 1 FROM fingerprints WHERE key_tag != ?")?;
        if other.exists([key.tag()])? {
            Err(StoreError::OtherSecret)
        } else {
            Ok(())
        }
    }

    pub fn fingerprint(&self, key: &ProbeKey, model: &ModelRef) -> Result<Fingerprint> {
        let query = "SELECT key_tag, summary, parts FROM fingerprints WHERE model = ?";
        let mut statement = self.connection.prepare_cached(query)?;
        let mut rows = statement.query([model.to_string()])?;
        let unusable = || StoreError::from(StoreFailure::Fingerprint(model.clone()));
        let row = rows.next()?.ok_or_else(unusable)?;
        let tag: String = row.get(0)?;
        if tag != key.tag() {
            return Err(StoreError::OtherSecret);
        }
        let summary: String = row.get(1)?;
        // A copy check reads every fingerprint, so the parts are not copied first.
        let parts = row.get_ref(2)?.as_blob().map_err(|_| unusable())?;
        let Summary(hashes, has_usual_tokenizer, answers, has_early_rope_switch) =
            serde_json::from_str(&summary)?;
        let part = |bytes: &[[u8; 4]]| {
            let values: Vec<_> = bytes
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes))
                .collect();
            Part::try_from(values).map_err(|_| unusable())
        };
        let mut parts = parts.as_chunks().0.chunks(PART_VALUES).map(part);
        let mut next = || parts.next().ok_or_else(unusable)?;
        let embedding = next()?;
        let head = next()?;
        let mut layers = Vec::new();
        while let Some(mixer) = parts.next() {
            layers.push([mixer?, parts.next().ok_or_else(unusable)??]);
        }
        Ok(Fingerprint {
            hashes,
            has_usual_tokenizer,
            has_early_rope_switch,
            embedding,
            layers,
            head,
            answers,
        })
    }
}

/// A fingerprint, and what it was taken of.
pub struct TakenFingerprint<'a> {
    pub key: &'a ProbeKey,
    pub model: &'a ModelRef,
    /// Of the model's files.
    pub digest: &'a str,
    pub fingerprint: &'a Fingerprint,
}

pub fn replace(transaction: &Transaction, taken: &TakenFingerprint) -> Result<()> {
    let Fingerprint {
        hashes,
        has_usual_tokenizer,
        has_early_rope_switch,
        embedding,
        layers,
        head,
        answers,
    } = taken.fingerprint;
    let parts = [embedding, head].into_iter().chain(layers.as_flattened());
    let parts: Vec<_> = parts
        .flat_map(Part::values)
        .flat_map(|value| value.to_le_bytes())
        .collect();
    let summary =
        serde_json::to_string(&(hashes, has_usual_tokenizer, answers, has_early_rope_switch))?;
    let values = params![
        taken.model.to_string(),
        taken.digest,
        taken.key.tag(),
        summary,
        parts
    ];
    transaction.execute("REPLACE INTO fingerprints VALUES (?, ?, ?, ?, ?)", values)?;
    Ok(())
}
