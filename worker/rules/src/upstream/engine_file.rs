//! A track of `engine-competition.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::state_file::IsoTime;
use crate::common::{Digest, Hotkey};

/// Validators read no more of the history.
pub(super) const HISTORY_ROWS: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EngineTrack {
    pub(super) champion: Option<Champion>,
    pub(super) challenger: Option<Challenger>,
    pub(super) history: Vec<Row>,
    pub(super) results: BTreeMap<Digest, Verdict>,
    pub(super) first_seen: BTreeMap<Digest, (u64, Hotkey)>,
    pub(super) owners: BTreeMap<Digest, Hotkey>,
    /// `DIGEST:HOTKEY`
    pub(super) not_owner: Vec<String>,
    pub(super) copy_strikes: BTreeMap<Hotkey, Vec<Digest>>,
    pub(super) copy_paused_until: BTreeMap<Hotkey, u64>,
    /// Each digest's parents.
    #[serde(skip_serializing)]
    pub(super) derived: BTreeMap<Digest, Vec<Digest>>,
    /// Each digest's parents, with the hotkeys whose best images set the line.
    #[serde(skip_serializing)]
    pub(super) derived_hk: BTreeMap<Digest, BTreeMap<Digest, Vec<Hotkey>>>,
    /// Each image's best score ever.
    #[serde(skip_serializing)]
    pub(super) held_scores: BTreeMap<Digest, Option<f64>>,
    #[serde(skip_serializing)]
    pub(super) low_scores: BTreeMap<Digest, Option<f64>>,
}

/// Validators reject the file if it has any other key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Champion {
    pub digest: Digest,
    pub hotkey: Hotkey,
    pub uid: u16,
    pub score: f64,
    pub crowned_block: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Challenger {
    pub digest: Digest,
    pub hotkey: Hotkey,
    #[serde(default)]
    pub uid: u16,
    /// Each a block, a score and a session.
    pub measurements: Vec<(u64, f64, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot_utc: Option<IsoTime>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Row {
    Crowned {
        block: u64,
        digest: Digest,
        hotkey: Hotkey,
        score: f64,
        /// Validators count a pause's fade from it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        slot_utc: Option<IsoTime>,
    },
    Vacated {
        block: u64,
        digest: Digest,
        hotkey: Hotkey,
    },
    ContextChanged {
        block: u64,
    },
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub digest: Digest,
    pub track: String,
    pub ok: bool,
    /// Always written, since validators read a null as infinity.
    #[serde(default)]
    pub score: Option<f64>,
    #[serde(default)]
    pub block: u64,
    #[serde(default)]
    pub reason: String,
}

impl EngineTrack {
    /// The champion, and then the two that were dethroned last. One with no valid result is blank.
    pub fn standings(&self) -> Vec<Vec<String>> {
        let name =
            |digest: &Digest, hotkey: &Hotkey| vec![digest.as_str().into(), hotkey.as_str().into()];
        let mut holder = None;
        let mut former = Vec::new();
        for row in &self.history[self.history.len().saturating_sub(HISTORY_ROWS)..] {
            match row {
                Row::Crowned { digest, hotkey, .. } => {
                    former.extend(holder.replace((digest, hotkey)))
                }
                Row::Vacated { .. } => holder = None,
                Row::ContextChanged { .. } => {
                    holder = None;
                    former.clear();
                }
                Row::Other => {}
            }
        }
        let places = former.into_iter().rev().take(2).map(|(digest, hotkey)| {
            let is_valid = self.results.get(digest).is_some_and(|verdict| verdict.ok);
            if is_valid && !self.copy_strikes.contains_key(hotkey) {
                name(digest, hotkey)
            } else {
                Vec::new()
            }
        });
        let champion = self
            .champion
            .as_ref()
            .map(|champion| name(&champion.digest, &champion.hotkey));
        [champion.unwrap_or_default()]
            .into_iter()
            .chain(places)
            .collect()
    }

    /// Of the crowning in this block, if its row gives one.
    pub(super) fn slot_of(&self, crowned_block: u64) -> Option<jiff::Timestamp> {
        self.history.iter().find_map(|row| match row {
            Row::Crowned {
                block, slot_utc, ..
            } if *block == crowned_block => slot_utc.map(|slot| slot.0),
            _ => None,
        })
    }

    pub(super) fn highest_block(&self) -> u64 {
        let seen = self.first_seen.values().map(|(block, _)| *block);
        let crowned = self.champion.iter().map(|champion| champion.crowned_block);
        seen.chain(crowned)
            .chain(self.results.values().map(|verdict| verdict.block))
            .max()
            .unwrap_or(0)
    }
}
