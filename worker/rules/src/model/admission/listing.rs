//! What the names and sizes of a repo's files show, before any is downloaded.

use std::collections::BTreeMap;

use reax_protocol::inspect::{
    LICENCE_FILES, MANIFEST_FILE, Reason, ReasonKind, has_refused_suffix,
};

use super::finding::Finding;
use super::not_a_model::NotAModel;

pub const MAX_DOWNLOAD_GIB: u64 = 72;
const MAX_WEIGHT_GIB: u64 = 68;
const MAX_FILES: usize = 256;
/// The parts of a path, its file name among them.
pub const MAX_DEPTH: usize = 8;
pub const WEIGHTS_SUFFIX: &str = ".safetensors";
const DOWNLOADED_SUFFIXES: [&str; 4] = [WEIGHTS_SUFFIX, ".json", ".model", ".tiktoken"];
/// What every model needs, with the most MiB that the runner reads of each.
const MODEL_FILES: [(&str, u64); 3] = [
    ("config.json", 1),
    ("tokenizer_config.json", 16),
    ("tokenizer.json", 64),
];
const MAX_MANIFEST_MIB: u64 = 16;

/// Whether the worker downloads this file of a repo.
pub fn is_downloaded(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    DOWNLOADED_SUFFIXES
        .iter()
        .any(|suffix| name.ends_with(suffix))
        || name.starts_with("LICENSE")
        || name.starts_with("COPYING")
}

/// The size in bytes of every file, by its path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing(pub BTreeMap<String, u64>);

impl Listing {
    /// Why nobody should download it.
    pub fn size_findings(&self) -> Vec<Finding> {
        let bytes = self.bytes_of(is_downloaded);
        let download = (bytes > MAX_DOWNLOAD_GIB << 30).then(|| {
            let problem = format!("{bytes} bytes to download are over {MAX_DOWNLOAD_GIB} GiB");
            Finding::new(
                problem,
                "delete the weights and JSON files that the model does not need",
            )
        });
        let weights = weights_over_limit(self.weight_bytes());
        let is_deep = |path: &String| is_downloaded(path) && path.split('/').count() > MAX_DEPTH;
        let depth = self.0.keys().any(is_deep).then(|| {
            Finding::new(
                format!("a file is over {MAX_DEPTH} levels deep"),
                "move it up, or delete it",
            )
        });
        weights.into_iter().chain(download).chain(depth).collect()
    }

    /// Why it could not be run, as an entry or as a base.
    pub fn model_findings(&self) -> Vec<Finding> {
        let has = |name: &str| self.0.contains_key(name);
        let weights = if !self.0.keys().any(|path| path.ends_with(WEIGHTS_SUFFIX)) {
            Some(Finding::not_a_model(NotAModel::NoWeights))
        } else if !has("model.safetensors") && !has("model.safetensors.index.json") {
            Some(missing("model.safetensors"))
        } else {
            None
        };
        if let Some(reason) = Reason::of_bare_adapter(has) {
            let no_weights = weights.filter(|finding| finding.cause.is_some());
            return no_weights
                .into_iter()
                .chain([Finding::of_reason(reason)])
                .collect();
        }
        let files = MODEL_FILES
            .into_iter()
            .filter_map(|(name, mib)| self.needed(name, mib));
        weights
            .into_iter()
            .chain(files)
            .chain(self.size_findings())
            .collect()
    }

    /// Why it could not be admitted as an entry.
    pub fn entry_findings(&self) -> Vec<Finding> {
        let mut findings = self.model_findings();
        findings.extend(self.needed(MANIFEST_FILE, MAX_MANIFEST_MIB));
        if !LICENCE_FILES
            .iter()
            .any(|name| self.0.get(*name).is_some_and(|&size| size > 0))
        {
            findings.push(no_licence());
        }
        if self.0.len() > MAX_FILES {
            let problem = format!("the repo has {} files, over {MAX_FILES}", self.0.len());
            findings.push(Finding::new(problem, "delete what the model does not need"));
        }
        for path in self
            .0
            .keys()
            .filter(|path| has_refused_suffix(path))
            .take(MAX_FILES)
        {
            let suffix = path
                .rsplit('.')
                .next()
                .unwrap_or_default()
                .to_ascii_lowercase();
            let path = path.replace(char::is_control, "?");
            let cause = format!(".{suffix} files are not allowed");
            let reason = Reason::new(ReasonKind::RefusedFormat, &path, cause);
            findings.push(Finding::of_reason(reason));
        }
        findings
    }

    pub fn weight_bytes(&self) -> u64 {
        self.bytes_of(|path| path.ends_with(WEIGHTS_SUFFIX))
    }

    fn bytes_of(&self, counts: impl Fn(&str) -> bool) -> u64 {
        let sizes = self
            .0
            .iter()
            .filter(|(path, _)| counts(path))
            .map(|(_, &size)| size);
        sizes.fold(0, u64::saturating_add)
    }

    fn needed(&self, name: &str, max_mib: u64) -> Option<Finding> {
        let Some(&size) = self.0.get(name) else {
            return Some(missing(name));
        };
        (size > max_mib << 20).then(|| {
            let cause = format!("{size} bytes is over the limit of {max_mib} MiB");
            Finding::of_reason(Reason::in_file(name, cause))
        })
    }
}

fn missing(name: &str) -> Finding {
    Finding::of_reason(Reason::in_file(name, "the file is missing"))
}

pub(super) fn weights_over_limit(bytes: u64) -> Option<Finding> {
    (bytes > MAX_WEIGHT_GIB << 30).then(|| {
        let problem = format!("{bytes} bytes of weights are over {MAX_WEIGHT_GIB} GiB");
        Finding::new(problem, "save them as BF16, or use a smaller model")
    })
}

pub(super) fn no_licence() -> Finding {
    let names = LICENCE_FILES.join(", ");
    let remedy = format!("put the text of Apache-2.0, MIT or BSD at the root, in one of {names}");
    Finding::new("there is no licence file", remedy)
}
