//! What a model package must be, judged from a repo's listing and the runner's inspection.

use std::collections::{BTreeSet, HashSet};

use reax_protocol::inspect::{
    Inspection, LicenceFile, MANIFEST_FILE, Manifest, ModelFacts, Reason, ReasonKind,
};

use super::finding::Finding;
use super::listing::{self, Listing, WEIGHTS_SUFFIX};
use super::not_a_model::NotAModel;
use crate::common::{CATEGORY, Hotkey, ModelRef};

pub const MANIFEST_SCHEMA: &str = "reax-specialist/1";
const MAX_PARAMETERS: u64 = 36_000_000_000;
/// SPDX ids, in lower case.
const LICENCES: [&str; 4] = ["apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause"];

/// The limits that entries and bases share.
pub fn check_model(inspection: &Inspection) -> Result<&ModelFacts, Vec<Finding>> {
    let model = inspection.model_or_reasons();
    let model =
        model.map_err(|reasons| Vec::from_iter(reasons.into_iter().map(Finding::of_reason)))?;
    let too_many = (model.parameters > MAX_PARAMETERS).then(|| {
        let problem = format!("{} parameters are over {MAX_PARAMETERS}", model.parameters);
        Finding::new(
            problem,
            "use a smaller model; every tensor of every safetensors file counts",
        )
    });
    let too_large = listing::weights_over_limit(model.weight_bytes);
    let findings = Vec::from_iter(too_many.into_iter().chain(too_large));
    if findings.is_empty() {
        Ok(model)
    } else {
        Err(findings)
    }
}

/// An entry also needs an allowed licence, and a manifest that names the committing hotkey.
pub fn check_entry<'a>(
    listing: &Listing,
    inspection: &'a Inspection,
    hotkey: &Hotkey,
) -> Result<(&'a ModelFacts, &'a Manifest), Vec<Finding>> {
    let mut findings = listing.entry_findings();
    match &inspection.manifest {
        Ok(manifest) => findings.extend(manifest_findings(manifest, hotkey)),
        Err(text) => findings.push(Finding::of_reason(Reason {
            kind: ReasonKind::Manifest,
            text: text.clone(),
        })),
    }
    findings.extend(inspection.licences.is_empty().then(listing::no_licence));
    findings.extend(inspection.licences.iter().filter_map(licence_finding));
    match (check_model(inspection), &inspection.manifest) {
        (Ok(model), Ok(manifest)) if findings.is_empty() => return Ok((model, manifest)),
        (model, _) => findings.extend(model.err().unwrap_or_default()),
    }
    // The runner words a defect that the listing shows too as the listing does.
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.problem.clone()));
    Err(findings)
}

/// The base that a manifest declares, if it is pinned.
pub fn declared_base(manifest: &Manifest) -> Result<ModelRef, Finding> {
    manifest.base_model.parse().map_err(|why| {
        let remedy = "write it as OWNER/NAME@REVISION, with the base's full commit hash";
        Finding::new(
            format!("{MANIFEST_FILE}: base_model is not pinned: {why}"),
            remedy,
        )
    })
}

/// Refuses an entry whose weight files are its base's, under whatever names.
pub fn check_against_base(model: &ModelFacts, base: &ModelFacts) -> Result<(), Finding> {
    fn weights(model: &ModelFacts) -> BTreeSet<&String> {
        let files = model
            .file_sha256
            .iter()
            .filter(|(path, _)| path.ends_with(WEIGHTS_SUFFIX));
        files.map(|(_, hash)| hash).collect()
    }
    if weights(model) == weights(base) {
        return Err(Finding::not_a_model(NotAModel::SameAsBase));
    }
    Ok(())
}

fn manifest_findings(manifest: &Manifest, hotkey: &Hotkey) -> Vec<Finding> {
    let wrong = |key: &str, must_be: &str| {
        let remedy = format!("change {key:?} in {MANIFEST_FILE}");
        Finding::new(format!("{MANIFEST_FILE}: {key} must be {must_be}"), remedy)
    };
    let exact = [
        ("schema", &manifest.schema, MANIFEST_SCHEMA),
        ("category", &manifest.category, CATEGORY),
        ("hotkey", &manifest.hotkey, hotkey.as_str()),
    ];
    let differing = exact.into_iter().filter(|(_, is, must_be)| is != must_be);
    let mut findings = Vec::from_iter(differing.map(|(key, _, must_be)| wrong(key, must_be)));
    if !is_allowed_licence(&manifest.licence) {
        findings.push(wrong("licence", &format!("one of {}", LICENCES.join(", "))));
    }
    findings
}

/// Each licence file must pass, or an allowed text could stand beside the terms that really apply.
fn licence_finding(LicenceFile { name, spdx_id }: &LicenceFile) -> Option<Finding> {
    let problem = match spdx_id {
        Some(id) if is_allowed_licence(id) => return None,
        Some(id) => format!("{name}: it is the licence {id}, which is not allowed"),
        None => format!("{name}: it is not the text of a known licence"),
    };
    let remedy = "it must hold the unchanged text of Apache-2.0, MIT, BSD-2-Clause or BSD-3-Clause; \
                  put credits in a NOTICE file";
    Some(Finding::new(problem, remedy))
}

fn is_allowed_licence(id: &str) -> bool {
    LICENCES.contains(&id.trim().to_lowercase().as_str())
}
