//! The entries of both tracks in one list, most of which each view shares with the one before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use crate::engine::EngineEntry;
use crate::model::{Identity, ModelEntry};

/// How much of a revision or a digest is shown, and is enough to name it.
pub const SHORT_DIGITS: usize = 12;

#[derive(Serialize, ToSchema)]
#[serde(tag = "track", rename_all = "snake_case")]
pub enum Entry {
    Generalist(ModelEntry),
    Engine(EngineEntry),
}

/// Newest first.
pub struct Entries {
    kept: Arc<KeptEntries>,
    /// By place. Each stands in for the kept one.
    live: BTreeMap<usize, Entry>,
}

/// The entries as they were at the last event.
#[derive(Default)]
pub struct KeptEntries {
    entries: Vec<Arc<Entry>>,
    /// The place of each UID's newest model.
    newest_models: BTreeMap<u16, usize>,
}

impl Entry {
    pub fn uid(&self) -> u16 {
        match self {
            Self::Generalist(entry) => entry.summary.identity.uid,
            Self::Engine(entry) => entry.identity.uid,
        }
    }

    pub fn commit_block(&self) -> u64 {
        match self {
            Self::Generalist(entry) => entry.commit_block,
            Self::Engine(entry) => entry.commit_block,
        }
    }

    /// By UID, hotkey, repo, `REPO@REVISION`, image or digest. A digest's first [`SHORT_DIGITS`] will do.
    pub fn matches(&self, query: &str) -> bool {
        let is_named = match self {
            Self::Generalist(entry) => {
                let Identity { hotkey, model, .. } = &entry.summary.identity;
                let revision = query.split_once('@');
                let repo = revision.map_or(query, |(repo, _)| repo);
                let is_repo = |(owner, name): (&str, &str)| {
                    model.repo.owner().eq_ignore_ascii_case(owner)
                        && model.repo.name().eq_ignore_ascii_case(name)
                };
                hotkey.as_str() == query
                    || (repo.split_once('/').is_some_and(is_repo)
                        && revision.is_none_or(|(_, revision)| {
                            model.revision.as_str().starts_with(revision)
                        }))
            }
            Self::Engine(entry) => {
                let digest = query.rsplit("sha256:").next().unwrap_or(query);
                let image = &entry.identity.image;
                entry.identity.hotkey.as_str() == query
                    || image.to_string().split('@').next() == Some(query)
                    || (digest.len() >= SHORT_DIGITS && image.digest.as_str().starts_with(digest))
            }
        };
        is_named || query.parse() == Ok(self.uid())
    }
}

impl KeptEntries {
    pub fn new(entries: Vec<Arc<Entry>>) -> Self {
        let mut newest_models = BTreeMap::new();
        for (place, entry) in entries.iter().enumerate() {
            if let Entry::Generalist(_) = **entry {
                newest_models.entry(entry.uid()).or_insert(place);
            }
        }
        Self {
            entries,
            newest_models,
        }
    }
}

impl Entries {
    pub fn new(kept: Arc<KeptEntries>, live: BTreeMap<usize, Entry>) -> Self {
        Self { kept, live }
    }

    pub fn places(&self) -> std::ops::Range<usize> {
        0..self.kept.entries.len()
    }

    /// `place` is one of [`Self::places`].
    pub fn at(&self, place: usize) -> &Entry {
        self.live.get(&place).unwrap_or(&self.kept.entries[place])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.places().map(|place| self.at(place))
    }

    /// Each UID's newest model, by UID.
    pub fn newest_models(&self) -> impl Iterator<Item = &ModelEntry> {
        let places = self.kept.newest_models.values();
        places.filter_map(|&place| match self.at(place) {
            Entry::Generalist(model) => Some(model),
            Entry::Engine(_) => None,
        })
    }

    /// Oldest first.
    pub fn committed_engines(&self) -> impl Iterator<Item = &EngineEntry> {
        self.live.values().rev().filter_map(|entry| match entry {
            Entry::Engine(engine) if engine.committed => Some(engine),
            _ => None,
        })
    }
}

impl<'a> IntoIterator for &'a Entries {
    type Item = &'a Entry;
    type IntoIter = Box<dyn Iterator<Item = &'a Entry> + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}
