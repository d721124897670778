//! The `[models]` table of `worker.toml`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use reax_rules::{ModelRef, Repo};
use serde::Deserialize;

use super::default_bases::DefaultBase;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub folder: PathBuf,
    pub hub: bool,
    /// Otherwise `HF_ENDPOINT`, or else huggingface.co.
    pub hub_endpoint: Option<String>,
    /// Replaces the default control repos, for a mirror that lacks them.
    pub hub_control: Option<ControlRepo>,
    /// The longest wait for a reply, for each MiB of it, or for the end of a rate limit.
    pub stall_s: NonZeroU32,
    /// For one try at all files of a model.
    pub download_s: NonZeroU32,
    pub cache: PathBuf,
    pub cache_gib: Gib,
    /// What a download must leave free of the cache's disk, which the store may share.
    pub min_free_gib: Gib,
    /// Public models that entries may start from, declared or not. A list adds to the default bases,
    /// and an empty one turns them off.
    pub known_bases: Option<Vec<ModelRef>>,
    /// What a new champion is compared with before its award. It is a known base too.
    pub official_base: Option<ModelRef>,
    /// The default bases to do without.
    pub ignored_bases: Vec<IgnoredBase>,
    /// Those in use. [`Self::settle_bases`] fills it.
    #[serde(skip)]
    pub default_bases: Vec<DefaultBase>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            folder: "models".into(),
            hub: true,
            hub_endpoint: None,
            hub_control: None,
            stall_s: const { NonZeroU32::new(120).unwrap() },
            download_s: const { NonZeroU32::new(3600).unwrap() },
            cache: "cache".into(),
            cache_gib: Gib::whole(1000),
            min_free_gib: Gib::whole(2),
            known_bases: None,
            official_base: None,
            ignored_bases: Vec::new(),
            default_bases: Vec::new(),
        }
    }
}

impl ModelSettings {
    pub fn paths(&mut self) -> Vec<&mut PathBuf> {
        vec![&mut self.folder, &mut self.cache]
    }

    pub fn stall(&self) -> Duration {
        Duration::from_secs(self.stall_s.get().into())
    }

    pub fn download_time(&self) -> Duration {
        Duration::from_secs(self.download_s.get().into())
    }

    /// The known bases that the config itself names.
    pub fn listed_bases(&self) -> &[ModelRef] {
        self.known_bases.as_deref().unwrap_or_default()
    }

    /// Lists an official base that the config names, and gives a real chain its default bases.
    pub fn settle_bases(&mut self, is_real_chain: bool) {
        let are_defaults_off = self.known_bases.as_ref().is_some_and(Vec::is_empty);
        let named_official = self.official_base.clone();
        if let Some(official) = &named_official
            && !self.listed_bases().contains(official)
        {
            (self.known_bases.get_or_insert_default()).push(official.clone());
        }
        let is_ignored = |base: &DefaultBase| {
            !is_real_chain || self.ignored_bases.contains(&IgnoredBase(base.repo()))
        };
        let is_official = |base: &DefaultBase| {
            *base == DefaultBase::OFFICIAL && named_official.is_none() && !is_ignored(base)
        };
        let is_listed = |base: &DefaultBase| {
            self.listed_bases()
                .iter()
                .any(|listed| match base.pinned() {
                    Some(pinned) => pinned == *listed,
                    None => base.repo() == listed.repo,
                })
        };
        let is_used = |base: &DefaultBase| {
            !is_listed(base) && (is_official(base) || !(are_defaults_off || is_ignored(base)))
        };
        let default_bases = DefaultBase::ALL.into_iter().filter(is_used).collect();
        if is_official(&DefaultBase::OFFICIAL) {
            self.official_base = DefaultBase::OFFICIAL.pinned();
        }
        self.default_bases = default_bases;
    }
}

/// A public repo whose `main` has a `model.safetensors` of 4 MiB or more, written `OWNER/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct ControlRepo(Repo);

impl TryFrom<String> for ControlRepo {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self).or(Err("it must be OWNER/NAME"))
    }
}

impl From<ControlRepo> for Repo {
    fn from(control: ControlRepo) -> Self {
        control.0
    }
}

/// The repo of a default base, written `OWNER/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct IgnoredBase(Repo);

impl TryFrom<String> for IgnoredBase {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let repos = DefaultBase::ALL.map(|base| base.repo());
        let names = repos.each_ref().map(Repo::to_string).join(", ");
        let named = repos.into_iter().find(|repo| repo.to_string() == text);
        named.map(Self).ok_or(format!("it must be one of {names}"))
    }
}

/// A size that is written in GiB, which may have a fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Gib {
    bytes: u64,
}

impl Gib {
    pub const fn whole(gib: u64) -> Self {
        Self { bytes: gib << 30 }
    }

    pub fn bytes(self) -> u64 {
        self.bytes
    }
}

impl TryFrom<f64> for Gib {
    type Error = &'static str;

    fn try_from(gib: f64) -> Result<Self, Self::Error> {
        // The cast saturates, so `inf` is no limit.
        let size = (gib >= 0.0).then(|| Self {
            bytes: (gib * f64::from(1 << 30)) as u64,
        });
        size.ok_or("a size in GiB must be 0 or more")
    }
}
