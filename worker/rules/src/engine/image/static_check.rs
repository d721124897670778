//! The static check: what an image's settings may not ask for, and which files it may not replace.

use std::collections::{BTreeMap, BTreeSet};

use reax_protocol::screen::{Entry, Kind};

use super::file_tree::FileTree;
use super::notes::{Notes, listed, quoted};

/// The files that an image may hold only as the snapshot has them.
pub const PINNED_NAMES: [&str; 9] = [
    "tokenizer.json",
    "tokenizer_config.json",
    "tokenizer.model",
    "special_tokens_map.json",
    "vocab.json",
    "merges.txt",
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
];
pub const MAX_PINNED_BYTES: u64 = 64 << 20;
const MODEL_FOLDERS: [&str; 3] = ["/model", "/models", "/opt/model"];
const OTHER_FOLDERS: [&str; 5] = ["/", "/app", "/opt/reax", "/srv", "/workspace"];
/// Outside the model folders these are ordinary names for a program's own settings.
const COMMON_NAMES: [&str; 2] = ["config.json", "generation_config.json"];

const LOADER_KEYS: [&str; 2] = ["LD_PRELOAD", "LD_AUDIT"];
const PROXY_KEYS: [&str; 5] = [
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "ftp_proxy",
    "no_proxy",
];
const FORBIDDEN_WORDS: [&str; 13] = [
    "privileged",
    "cap-add",
    "cap_add",
    "security-opt",
    "security_opt",
    "docker.sock",
    "nsenter",
    "--pid=host",
    "--net=host",
    "--network=host",
    "/proc/sysrq",
    "sys_admin",
    "sys_ptrace",
];

/// What an image's config asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub os: String,
    pub architecture: String,
    pub user: String,
    pub ports: Vec<String>,
    pub volumes: Vec<String>,
    pub env: Vec<String>,
    /// The entrypoint, then the command.
    pub argv: Vec<String>,
    pub working_dir: String,
    pub labels: BTreeMap<String, String>,
}

/// The snapshots' copies of [`PINNED_NAMES`].
#[derive(Clone, Debug, Default)]
pub struct PinnedCopies {
    /// Each name with a SHA-256 that it may have.
    pub hashes: BTreeSet<(String, String)>,
    /// Whether the snapshot of every declared model was at hand.
    pub is_complete: bool,
}

impl PinnedCopies {
    pub(super) fn holds(&self, name: &str, sha256: &str) -> bool {
        self.hashes.contains(&(name.into(), sha256.into()))
    }
}

impl Settings {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Every reason to refuse these settings.
    pub fn findings(&self, notes: &mut Notes) -> Vec<String> {
        if self.user.is_empty() {
            notes
                .warnings
                .push("the image names no user; it will run as 10002:10002".into());
        }
        let is_root = |name: &str| name == "root" || name.parse() == Ok(0_i64);
        let is_supported = self.os == "linux" && ["amd64", "arm64"].contains(&&*self.architecture);
        let keys = self
            .env
            .iter()
            .filter_map(|setting| setting.split('=').next());
        let is_forbidden = |key: &&str| {
            LOADER_KEYS.contains(key)
                || PROXY_KEYS
                    .iter()
                    .any(|proxy_key| proxy_key.eq_ignore_ascii_case(key))
        };
        let findings = [
            self.user.split(':').map(str::trim).any(is_root).then(|| {
                format!(
                    "the user or group is root ({}); set USER 10002:10002",
                    quoted(&self.user)
                )
            }),
            listed(self.ports.iter().map(String::as_str))
                .map(|ports| format!("the image exposes {ports}; remove EXPOSE")),
            listed(self.volumes.iter().map(String::as_str))
                .map(|volumes| format!("the image declares the volume {volumes}; remove VOLUME")),
            self.argv
                .iter()
                .all(String::is_empty)
                .then(|| "the image has nothing to run; set ENTRYPOINT or CMD".into()),
            (!is_supported).then(|| {
                let platform = quoted(&format!("{}/{}", self.os, self.architecture));
                format!("the platform is {platform}; build for linux/amd64 or linux/arm64")
            }),
            listed(keys.filter(is_forbidden))
                .map(|keys| format!("the environment sets {keys}; remove that from ENV")),
        ];
        let labels = self
            .labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        let texts = [
            ("the environment", self.env.clone()),
            ("the entrypoint or command", vec![self.argv.join(" ")]),
            ("a label", labels.collect()),
        ];
        let mentions = texts.into_iter().filter_map(|(place, texts)| {
            let words = listed(texts.iter().flat_map(|text| forbidden_words(text)))?;
            Some(format!("{place} mentions {words}; remove the mention"))
        });
        findings.into_iter().flatten().chain(mentions).collect()
    }
}

fn forbidden_words(text: &str) -> impl Iterator<Item = &'static str> {
    // A flag's value may follow `=` or a space.
    let text = text
        .to_ascii_lowercase()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join("=");
    FORBIDDEN_WORDS
        .into_iter()
        .filter(move |word| text.contains(word))
}

/// Every reason to refuse the tokenizer and config files that `layers` leave in place.
pub fn pinned_file_findings(
    layers: &[Vec<Entry>],
    working_dir: &str,
    pinned: &PinnedCopies,
    notes: &mut Notes,
) -> Vec<String> {
    let tree = FileTree::of(layers);
    let mut links = Vec::new();
    let mut large = Vec::new();
    let mut changed = Vec::new();
    for folder in MODEL_FOLDERS
        .into_iter()
        .chain(OTHER_FOLDERS)
        .chain([working_dir])
    {
        let counts = |name: &&str| MODEL_FOLDERS.contains(&folder) || !COMMON_NAMES.contains(name);
        for entry in PINNED_NAMES
            .into_iter()
            .filter(counts)
            .filter_map(|name| tree.get(folder, name))
        {
            let path = entry.path.as_str();
            match &entry.kind {
                Kind::Symlink(_) | Kind::HardLink(_) => links.push(path),
                Kind::File(file) if file.size > MAX_PINNED_BYTES => large.push(path),
                Kind::File(file) if !pinned.holds(entry.name(), &file.sha256) => changed.push(path),
                _ => {}
            }
        }
    }
    if !pinned.is_complete {
        let unchecked = listed(changed.drain(..));
        notes.warnings.extend(
            unchecked.map(|paths| format!("a snapshot is missing, so not compared: {paths}")),
        );
    }
    let defects = [
        ("is a link", links),
        ("is over 64 MiB", large),
        ("is not the pinned copy", changed),
    ];
    let finding = |(defect, paths)| {
        let paths = listed(paths)?;
        Some(format!(
            "a tokenizer or config file {defect}: {paths}; read it from /model instead"
        ))
    };
    defects.into_iter().filter_map(finding).collect()
}
