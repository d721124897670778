//! An admission's jobs: fetching, inspecting and fingerprinting an entry and its bases.

use reax_jobs::model::{ModelError, digest};
use reax_jobs::model_files::{FetchError, Role};
use reax_rules::model::admission::{check_against_base, check_entry, check_model, declared_base};
use reax_rules::model::copies::Shape;
use reax_rules::model::{self, AdmissionOutcome, Admitted, Entry, EntryId};

use super::base::{BaseFailures, examine_base};
use super::blame::blame;
use super::compare::Examined;
use super::files::{Files, inspect};
use super::fingerprints::take_fingerprint;
use super::known_bases::{require_listed_bases, take_default_bases};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::pinned::Purpose;

/// A failure is committed at once. An entry that passes has yet to be compared with the earlier ones.
#[tracing::instrument(name = "admit", skip_all, fields(uid = context.state().model.entries[&id].commitment.uid))]
pub async fn examine(
    context: &Context,
    base_failures: &BaseFailures,
    id: EntryId,
) -> Result<Option<Examined>, Cause> {
    let entry = context.state().model.entries[&id].clone();
    let _in_use = context.pins.hold(&entry.commitment.model);
    match Box::pin(package_of(context, base_failures, &entry)).await? {
        Ok(package) => Ok(Some(Examined {
            entry: id,
            order: entry.commitment_order(),
            package,
        })),
        Err(outcome) => {
            context.commit_for_model(model::Outcome::Admission(id, outcome))?;
            Ok(None)
        }
    }
}

async fn package_of(
    context: &Context,
    base_failures: &BaseFailures,
    entry: &Entry,
) -> Result<Result<Admitted, AdmissionOutcome>, Cause> {
    let own = &entry.commitment.model;
    let Files {
        dir,
        listing,
        inspection,
    } = match inspect(context, own, Role::Entry, Purpose::Other).await? {
        Ok(files) => files,
        Err(error) => return Ok(Err(outcome_of(context, entry, error).await?)),
    };
    // What upstream has admitted need only run here.
    let checked = match (&inspection.manifest, entry.was_checked_upstream()) {
        (Ok(manifest), true) => check_model(&inspection).map(|model| (model, manifest)),
        _ => check_entry(&listing, &inspection, &entry.commitment.hotkey),
    };
    let (model, manifest) = match checked {
        Ok(checked) => checked,
        Err(findings) => return Ok(Err(AdmissionOutcome::refusal(&findings))),
    };
    let base = match declared_base(manifest) {
        Ok(base) => base,
        Err(finding) => return Ok(Err(AdmissionOutcome::BaseUnusable(finding.problem))),
    };
    let base_model = match examine_base(context, base_failures, &base).await? {
        Ok(base_model) => base_model,
        Err(outcome) => return Ok(Err(outcome)),
    };
    if let Err(finding) = check_against_base(model, &base_model) {
        return Ok(Err(AdmissionOutcome::refusal(&[finding])));
    }
    if let Err(untaken) = take_fingerprint(context, own, &digest(model), &dir).await? {
        return Ok(Err(AdmissionOutcome::Failed(untaken.fault)));
    }
    if let Err(fault) = require_listed_bases(context).await? {
        return Ok(Err(AdmissionOutcome::Failed(fault)));
    }
    let has_shape = |shape: &Shape| shape.fits(&model.architecture, model.parameters);
    take_default_bases(context, has_shape).await?;
    Ok(Ok(Admitted {
        architecture: model.architecture.clone(),
        parameters: model.parameters,
        digest: digest(model),
        base_digest: digest(&base_model),
        fingerprint: None,
        base,
    }))
}

async fn outcome_of(
    context: &Context,
    entry: &Entry,
    error: ModelError,
) -> Result<AdmissionOutcome, Cause> {
    Ok(match error {
        ModelError::Fetch(FetchError::Refused(findings)) => AdmissionOutcome::refusal(&findings),
        ModelError::Fetch(FetchError::Unreachable) => AdmissionOutcome::RepoUnreachable,
        ModelError::Fetch(FetchError::RevisionMissing) => AdmissionOutcome::RevisionMissing,
        error => {
            AdmissionOutcome::Failed(blame(context, &entry.commitment.model, error, None).await?)
        }
    })
}
