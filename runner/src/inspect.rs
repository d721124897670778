//! `reax-runner inspect`: reports what a model folder holds, without running the model.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use rayon::prelude::*;
use reax_protocol::fingerprint::Outline;
use reax_protocol::inspect::{Inspection, MANIFEST_FILE, Manifest, ModelFacts, Reason, ReasonKind};

use crate::config::Form;
use crate::error::{Findings, ModelError};
use crate::folder::Folder;
use crate::licence;
use crate::package::listing::Listing;
use crate::package::shard::Shard;
use crate::package::{INDEX_FILE, Package, SINGLE_FILE};

// With the listing's limits, these keep a report within `MAX_INSPECTION_BYTES`.
const MAX_REASONS: usize = 40;
const MAX_REASON_CHARS: usize = 400;
const MAX_MANIFEST_VALUE_BYTES: usize = 1024;

#[derive(Clone, Copy, clap::Args)]
pub struct Options {
    /// Also identify the text of each licence file.
    #[arg(long)]
    licences: bool,
    /// Leave out the files' hashes, for which all weights must be read.
    #[arg(long)]
    no_hashes: bool,
    /// Look only at the files that the model uses.
    #[arg(long, conflicts_with = "licences")]
    model_only: bool,
}

/// Fails only for a fault of the host. A refused model is a result.
pub fn inspect(path: &Path, options: Options) -> Result<Inspection, ModelError> {
    let folder = Folder::open(path)?;
    let mut findings = Findings::default();
    let listing = if options.model_only {
        Listing::empty()
    } else {
        Listing::read(&folder, &mut findings)?
    };
    let model = reportable(facts(&folder, &listing, findings, options))?;
    let reasons = model.as_ref().err().into_iter().flatten();
    let reason_kinds = reasons.map(|reason| reason.kind).collect();
    let outline = model.as_ref().ok().map(|(_, outline)| *outline);
    let manifest = reportable(manifest(&folder, &listing))?;
    Ok(Inspection {
        runner_version: crate::VERSION.into(),
        model: model.map(|(facts, _)| facts).map_err(texts),
        outline,
        reason_kinds,
        manifest: manifest.map_err(|reasons| texts(reasons).concat()),
        licences: if options.licences {
            licence::identify(&folder, &listing)?
        } else {
            Vec::new()
        },
    })
}

fn facts(
    folder: &Folder,
    listing: &Listing,
    mut findings: Findings,
    options: Options,
) -> Result<(ModelFacts, Outline), ModelError> {
    if !listing.is_plain {
        return findings.conclude(None);
    }
    let package = findings.note(Package::open(folder.path()))?;
    let used = package.iter().flat_map(Package::files);
    let used = used.filter(|name| name.ends_with(".safetensors"));
    let names: BTreeSet<&str> = listing.weight_files().chain(used).collect();
    if let Some(package) = &package {
        let stale = package.checkpoint.stale_shards().iter();
        for name in stale.filter(|name| names.contains(name.as_str())) {
            let cause = format!(
                "{INDEX_FILE} lists it, but {SINGLE_FILE} is another save, and is the one that runs"
            );
            findings.add_as(ReasonKind::TwoSaves, name, cause);
        }
    }
    if let Some(package) = package
        .as_ref()
        .filter(|package| package.architecture.form == Form::ReadoutHead)
    {
        for name in names.iter().filter(|name| !package.files().contains(name)) {
            findings.add_as(
                ReasonKind::ReadoutHead,
                name,
                "a readout-head package may hold no other safetensors file",
            );
        }
    }
    let shards = findings.note(Shard::open_all(folder, names))?;
    let (package, (shards, _)) = findings.conclude(package.zip(shards))?;

    let hashed = if options.no_hashes {
        Vec::new()
    } else {
        package.files()
    };
    let hash = |name: &str| Ok((name.to_owned(), folder.sha256(name)?));
    let facts = ModelFacts {
        architecture: package.architecture.name.into(),
        parameters: shards.iter().map(Shard::parameters).sum(),
        weight_bytes: shards.iter().map(|shard| shard.size_bytes).sum(),
        file_sha256: hashed
            .into_par_iter()
            .map(hash)
            .collect::<Result<_, ModelError>>()?,
    };
    Ok((facts, package.outline()))
}

fn manifest(folder: &Folder, listing: &Listing) -> Result<Manifest, ModelError> {
    if !listing.files.contains_key(MANIFEST_FILE) {
        return Err(ModelError::refused(MANIFEST_FILE, "the file is missing"));
    }
    let manifest: Manifest = folder.json(MANIFEST_FILE)?;
    let Manifest {
        schema,
        category,
        hotkey,
        base_model,
        licence,
    } = &manifest;
    let values = [schema, category, hotkey, base_model, licence];
    if values
        .iter()
        .any(|value| value.len() > MAX_MANIFEST_VALUE_BYTES)
    {
        let cause = format!("a value is longer than {MAX_MANIFEST_VALUE_BYTES} bytes");
        return Err(ModelError::refused(MANIFEST_FILE, cause));
    }
    Ok(manifest)
}

/// Turns a refusal into a short list of distinct, printable reasons.
fn reportable<T>(result: Result<T, ModelError>) -> Result<Result<T, Vec<Reason>>, ModelError> {
    let mut reasons = match result {
        Ok(value) => return Ok(Ok(value)),
        Err(ModelError::Refused(reasons)) => reasons,
        Err(host_fault) => return Err(host_fault),
    };
    let mut seen = HashSet::new();
    reasons.retain(|reason| seen.insert(reason.text.clone()));
    let mut shown: Vec<_> = reasons
        .iter()
        .take(MAX_REASONS)
        .map(|reason| Reason {
            kind: reason.kind,
            text: printable(&reason.text),
        })
        .collect();
    if reasons.len() > MAX_REASONS {
        shown.push(Reason {
            kind: ReasonKind::Other,
            text: format!("and {} more", reasons.len() - MAX_REASONS),
        });
    }
    Ok(Err(shown))
}

fn texts(reasons: Vec<Reason>) -> Vec<String> {
    reasons.into_iter().map(|reason| reason.text).collect()
}

/// Reasons quote a miner's text and end up in terminals and logs.
fn printable(reason: &str) -> String {
    let mut characters = reason.chars().map(|character| {
        if character.is_control() {
            '?'
        } else {
            character
        }
    });
    let mut text: String = characters.by_ref().take(MAX_REASON_CHARS).collect();
    text.extend(characters.next().map(|_| '…'));
    text
}
