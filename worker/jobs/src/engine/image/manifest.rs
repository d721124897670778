//! An image's manifest and config, as its registry gives them.

use std::collections::BTreeMap;

use bollard::models::ImageConfig;
use reax_protocol::screen::MAX_LAYERS;
use reax_rules::Digest;
use reax_rules::engine::quoted;
use reax_rules::engine::static_check::Settings;
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::registry::{ImageError, MAX_JSON_BYTES, Repository};

/// Keys that decide what Docker downloads. It matches them in any case, and we do not.
const DECISIVE_KEYS: [&str; 7] = [
    "manifests",
    "config",
    "layers",
    "fsLayers",
    "digest",
    "size",
    "urls",
];

type OtherKeys = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
    #[serde(flatten)]
    other: OtherKeys,
}

#[derive(Deserialize)]
struct Descriptor {
    #[serde(deserialize_with = "prefixed")]
    digest: Digest,
    size: u64,
    urls: Option<Vec<IgnoredAny>>,
    platform: Option<Platform>,
    #[serde(flatten)]
    other: OtherKeys,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct Config {
    #[serde(flatten)]
    platform: Platform,
    config: Option<ImageConfig>,
    rootfs: RootFs,
}

#[derive(Deserialize)]
struct RootFs {
    diff_ids: Vec<String>,
}

fn prefixed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Digest, D::Error> {
    let text = String::deserialize(deserializer)?;
    let digest = text
        .strip_prefix("sha256:")
        .and_then(|hash| hash.to_owned().try_into().ok());
    digest.ok_or_else(|| D::Error::custom("a digest is not a SHA-256"))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layer {
    pub blob: Digest,
    pub compressed_bytes: u64,
    /// `sha256:` and the hash that the config claims for the decompressed blob.
    pub diff_id: String,
}

/// The image for this machine's platform.
pub struct Manifest {
    /// Not the index's, if one led here.
    pub digest: Digest,
    pub config_digest: Digest,
    pub layers: Vec<Layer>,
    pub settings: Settings,
}

impl Manifest {
    pub async fn fetch(repository: &mut Repository, digest: &Digest) -> Result<Self, ImageError> {
        let mut digest = digest.clone();
        let mut document = Document::fetch(repository, &digest).await?;
        if let Document {
            manifests: Some(images),
            config: None,
            layers: None,
            ..
        } = document
        {
            let is_ours = |platform: &Platform| {
                platform.os == "linux" && platform.architecture == architecture()
            };
            let ours = images
                .into_iter()
                .find(|image| image.platform.as_ref().is_some_and(is_ours));
            let lacking = || {
                refused(format!(
                    "the index has no image for linux/{}",
                    architecture()
                ))
            };
            digest = ours.ok_or_else(lacking)?.digest;
            document = Document::fetch(repository, &digest).await?;
        }
        let Document {
            manifests: None,
            config: Some(config),
            layers: Some(blobs),
            ..
        } = document
        else {
            return Err(refused(
                "the digest names neither an image nor an index of images",
            ));
        };
        if config.size > MAX_JSON_BYTES || blobs.len() > MAX_LAYERS {
            return Err(refused(format!(
                "its config is over 4 MiB, or its layers over {MAX_LAYERS}"
            )));
        }
        let Config {
            platform,
            config: asked,
            rootfs,
        } = parse("config", &repository.json("blobs", &config.digest).await?)?;
        if rootfs.diff_ids.len() != blobs.len() {
            return Err(refused(
                "the config and the manifest differ in their number of layers",
            ));
        }
        let layers = blobs
            .into_iter()
            .zip(rootfs.diff_ids)
            .map(|(blob, diff_id)| Layer {
                blob: blob.digest,
                compressed_bytes: blob.size,
                diff_id,
            });
        let settings = settings(platform.os, platform.architecture, asked);
        Ok(Self {
            digest,
            config_digest: config.digest,
            layers: layers.collect(),
            settings,
        })
    }

    pub fn diff_ids(&self) -> Vec<String> {
        self.layers
            .iter()
            .map(|layer| layer.diff_id.clone())
            .collect()
    }
}

pub fn compressed_bytes<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> u64 {
    layers
        .into_iter()
        .fold(0, |sum, layer| sum.saturating_add(layer.compressed_bytes))
}

impl Document {
    async fn fetch(repository: &mut Repository, digest: &Digest) -> Result<Self, ImageError> {
        let document: Self = parse("manifest", &repository.json("manifests", digest).await?)?;
        let lists = document.manifests.iter().chain(&document.layers);
        let parts: Vec<_> = lists.flatten().chain(&document.config).collect();
        if parts
            .iter()
            .any(|part| part.urls.as_ref().is_some_and(|urls| !urls.is_empty()))
        {
            return Err(refused(
                "the manifest points to content outside the registry",
            ));
        }
        let is_ambiguous = |key: &&String| {
            !key.is_ascii()
                || DECISIVE_KEYS
                    .iter()
                    .any(|decisive| decisive.eq_ignore_ascii_case(key))
        };
        let mut keys = parts
            .iter()
            .flat_map(|part| part.other.keys())
            .chain(document.other.keys());
        if let Some(key) = keys.find(is_ambiguous) {
            return Err(refused(format!(
                "the manifest has the ambiguous key {}",
                quoted(key)
            )));
        }
        Ok(document)
    }
}

fn parse<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T, ImageError> {
    serde_json::from_slice(json).map_err(|cause| {
        refused(format!(
            "the {what} is malformed ({})",
            quoted(&cause.to_string())
        ))
    })
}

fn refused(what: impl std::fmt::Display) -> ImageError {
    ImageError::Refused(format!("{what}; build and push the image anew with Docker"))
}

/// This machine's, as registries name it.
pub fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

pub fn settings(os: String, architecture: String, config: Option<ImageConfig>) -> Settings {
    let config = config.unwrap_or_default();
    Settings {
        os,
        architecture,
        user: config.user.unwrap_or_default(),
        ports: config.exposed_ports.unwrap_or_default(),
        volumes: config.volumes.unwrap_or_default(),
        env: config.env.unwrap_or_default(),
        argv: config
            .entrypoint
            .into_iter()
            .chain(config.cmd)
            .flatten()
            .collect(),
        working_dir: config.working_dir.unwrap_or_default(),
        labels: config.labels.into_iter().flatten().collect(),
    }
}
