//! The `[sandbox.kubernetes]` table of `worker.toml`.

use std::num::{NonZeroU8, NonZeroU32};
use std::path::PathBuf;

use serde::Deserialize;

const MAX_NODES: usize = 256;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KubernetesSettings {
    /// Otherwise the one that `kubectl` would use, or the pod's own service account.
    pub kubeconfig: Option<PathBuf>,
    pub namespace: String,
    /// The PersistentVolumeClaim that holds the models, and where this machine has that volume.
    pub claim: String,
    pub volume_dir: PathBuf,
    pub nodes: Vec<Node>,
    /// How long a job may wait for its node, and how long for all of its start.
    pub schedule_s: NonZeroU32,
    pub start_s: NonZeroU32,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub name: String,
    /// How many models may run there at once.
    pub gpus: NonZeroU8,
}

impl Default for KubernetesSettings {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            namespace: "reax".into(),
            claim: "reax-models".into(),
            volume_dir: "shared".into(),
            nodes: Vec::new(),
            schedule_s: const { NonZeroU32::new(60).unwrap() },
            start_s: const { NonZeroU32::new(600).unwrap() },
        }
    }
}

impl KubernetesSettings {
    /// `NODE/NUMBER` for each card. The number only counts them: the cluster chooses a job's card.
    pub fn card_names(&self) -> Result<Vec<String>, String> {
        if !(1..=MAX_NODES).contains(&self.nodes.len()) {
            return Err(format!(
                "sandbox.kubernetes.nodes must list 1 to {MAX_NODES} nodes, such as [{{ name = \"gpu-1\", gpus = 4 }}]"
            ));
        }
        let is_allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '.');
        let names = self.nodes.iter().map(|node| &node.name);
        let mut names = names.chain([&self.namespace, &self.claim]);
        if let Some(name) = names.find(|name| name.is_empty() || !name.chars().all(is_allowed)) {
            return Err(format!(
                "sandbox.kubernetes: {name:?} is no name in Kubernetes, which allows lower-case letters, digits, - and ."
            ));
        }
        let cards = self
            .nodes
            .iter()
            .flat_map(|node| (0..node.gpus.get()).map(|number| format!("{}/{number}", node.name)));
        Ok(cards.collect())
    }
}

/// The node of one of [`KubernetesSettings::card_names`].
pub fn node_of(card: &str) -> &str {
    card.split_once('/').map_or(card, |(node, _)| node)
}
