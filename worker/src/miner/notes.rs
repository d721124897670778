//! What a package's files show about how it was made, where that would surprise its miner.

use std::collections::BTreeSet;

use reax_protocol::inspect::{ADAPTER_FILE, Reason};
use reax_rules::model::admission::{Finding, Listing, WEIGHTS_SUFFIX};

const ROUND_2_FILE: &str = "reax-lineage.json";
const CHECKPOINT_PREFIX: &str = "checkpoint-";

/// None of these keeps a package from being admitted.
pub fn of(listing: &Listing) -> Vec<String> {
    round_2(listing)
        .into_iter()
        .chain(unused_adapter(listing))
        .collect()
}

/// Why a run may not show the miner's latest training.
pub fn unused_weights(listing: &Listing) -> impl Iterator<Item = String> {
    unused_adapter(listing)
        .into_iter()
        .chain(unused_shards(listing))
}

/// A sharded save leaves an earlier single file in place, and transformers then loads that.
fn unused_shards(listing: &Listing) -> Option<String> {
    let is_shard = |path: &String| path.starts_with("model-") && path.ends_with(WEIGHTS_SUFFIX);
    (listing.0.contains_key("model.safetensors") && listing.0.keys().any(is_shard)).then(|| {
        "the folder holds two saves, and model.safetensors is the one that runs. If the shards \
         are newer, delete that file"
            .into()
    })
}

fn round_2(listing: &Listing) -> Option<String> {
    listing.0.contains_key(ROUND_2_FILE).then(|| {
        format!(
            "{ROUND_2_FILE} marks a package for upstream's \"Round 2\", which is another \
             competition. This worker ignores that file, and needs a public repo with a manifest"
        )
    })
}

fn unused_adapter(listing: &Listing) -> Option<String> {
    let has = |name: &str| listing.0.contains_key(name);
    (has(ADAPTER_FILE) && Reason::of_bare_adapter(has).is_none()).then(|| {
        format!(
            "{ADAPTER_FILE} describes a LoRA, which the runner does not apply. If it is not merged \
             into the weights, your training is not in this model"
        )
    })
}

/// Puts one finding in place of all those about a Trainer's `checkpoint-N` folders.
pub fn fold_checkpoints(findings: &mut Vec<Finding>) {
    let mut folders = BTreeSet::new();
    findings.retain(|finding| {
        let mut words = finding.problem.split(' ');
        let folder = words.find_map(checkpoint_folder).map(String::from);
        folders.extend(folder.clone());
        folder.is_none()
    });
    if !folders.is_empty() {
        findings.push(Finding::new(
            format!(
                "{}: a Trainer's checkpoint, not part of the model",
                Vec::from_iter(folders).join(", ")
            ),
            "leave out checkpoint-*/ when you upload; if it is your only save, check and upload \
             that folder, without its .pt, .pth and .bin files",
        ));
    }
}

/// With its final slash.
fn checkpoint_folder(path: &str) -> Option<&str> {
    let folder = path.split_inclusive('/').next()?;
    let step = folder.strip_prefix(CHECKPOINT_PREFIX)?.strip_suffix('/')?;
    step.parse::<u64>().is_ok().then_some(folder)
}
