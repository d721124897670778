//! Admission: fetching, inspecting and fingerprinting an entry and its declared base.

use reax_jobs::model::{ModelError, digest};
use reax_jobs::model_files::FetchError;
use reax_protocol::inspect::ModelFacts;
use reax_rules::model::admission::{
    Finding, NotAModel, check_against_base, check_entry, check_model, declared_base,
};
use reax_rules::model::copies::{Sameness, Shape, Upload, claims};
use reax_rules::model::{self, AdmissionOutcome, Admitted, Entry, EntryId, ProbeKey, Review};
use reax_rules::{Fault, ModelRef, Outcome, decide};
use reax_store::{Private, Public};

use super::blame::blame;
use super::fingerprints::take_fingerprint;
use super::known_bases::{Occasion, require_listed_bases, take_default_bases};
use super::recheck::recheck_entries;
use crate::copies::{CopyCheck, known_bases};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::decisions::public_record;

/// An admission and the copy checks that follow from it are stored together, so that no restart
/// leaves an entry unchecked.
#[tracing::instrument(skip_all, fields(uid = context.state().model.entries[&id].commitment.uid))]
pub async fn admit(context: &mut Context, id: EntryId) -> Result<(), Cause> {
    let entry = context.state().model.entries[&id].clone();
    let outcome = Outcome::Model(model::Outcome::Admission(
        id,
        examine(context, &entry).await?,
    ));
    let now = context.clock.now();
    let Context {
        config,
        journal,
        secret,
        ..
    } = context;
    let (mut events, rules) = decide(journal.state(), &config.rulebook, &outcome, now);
    let mut records = Vec::from_iter(public_record(journal, config, &outcome, &events)?);

    let mut state = journal.state().clone();
    for event in &events {
        state.apply(now, event);
    }
    let copies = CopyCheck {
        store: journal.store(),
        key: &ProbeKey::of_secret(secret),
        state: &state,
        rules: &rules.copies,
        bases: &known_bases(journal.store(), &config.models)?,
    };
    let admitted = state
        .model
        .entries
        .get(&id)
        .filter(|entry| entry.fingerprint().is_some());
    for entry in admitted
        .into_iter()
        .flat_map(|entry| claims::affected_by(&state.model, entry))
    {
        let checked = Outcome::Model(model::Outcome::Review(
            entry.id,
            Review::Copies(copies.check_copies(entry)?),
        ));
        let (found, _) = decide(&state, &config.rulebook, &checked, now);
        records.extend(public_record(journal, config, &checked, &found)?);
        events.extend(found);
    }
    if !records.is_empty() {
        journal.commit(Public {
            at: now,
            rules,
            events: &events,
            records: &records,
            private: Private::Nothing,
        })?;
    }
    Ok(())
}

async fn examine(context: &mut Context, entry: &Entry) -> Result<AdmissionOutcome, Cause> {
    use AdmissionOutcome::{BaseUnusable, Failed, RepoUnreachable, RevisionMissing};
    let commitment = &entry.commitment;
    let inspected = context
        .host
        .inspect_entry(&commitment.model, &context.pinned())
        .await;
    let (dir, listing, inspection) = match inspected {
        Ok(inspected) => inspected,
        Err(ModelError::Fetch(FetchError::Refused(findings))) => {
            return Ok(AdmissionOutcome::refusal(&findings));
        }
        Err(ModelError::Fetch(FetchError::Unreachable)) => return Ok(RepoUnreachable),
        Err(ModelError::Fetch(FetchError::RevisionMissing)) => return Ok(RevisionMissing),
        Err(error) => return Ok(Failed(blame(context, &commitment.model, error).await?)),
    };
    // What upstream has admitted need only run here.
    let checked = match (&inspection.manifest, entry.was_checked_upstream()) {
        (Ok(manifest), true) => check_model(&inspection).map(|model| (model, manifest)),
        _ => check_entry(&listing, &inspection, &commitment.hotkey),
    };
    let (model, manifest) = match checked {
        Ok(checked) => checked,
        Err(findings) => return Ok(AdmissionOutcome::refusal(&findings)),
    };
    let base = match declared_base(manifest) {
        Ok(base) => base,
        Err(finding) => return Ok(BaseUnusable(finding.problem)),
    };
    let base_model = match examine_base(context, &base, &commitment.model).await? {
        Ok(base_model) => base_model,
        Err(outcome) => return Ok(outcome),
    };
    if let Err(finding) = check_against_base(model, &base_model) {
        return Ok(AdmissionOutcome::refusal(&[finding]));
    }
    if let Err(error) = take_fingerprint(context, &commitment.model, &digest(model), &dir).await? {
        return Ok(Failed(blame(context, &commitment.model, error).await?));
    }
    if let Err(fault) = require_listed_bases(context, &commitment.model).await? {
        return Ok(Failed(fault));
    }
    let has_shape = |shape: &Shape| shape.fits(&model.architecture, model.parameters);
    take_default_bases(context, has_shape, Occasion::Admission(&commitment.model)).await?;
    recheck_entries(context)?;
    let copies = CopyCheck {
        store: context.store(),
        key: &ProbeKey::of_secret(&context.secret),
        state: context.state(),
        rules: &context.config.rulebook.at(context.clock.now()).copies,
        bases: &known_bases(context.store(), &context.config.models)?,
    };
    let (fingerprint, upload) = copies.fingerprint_hashes(entry, &base)?;
    // What upstream has decided stands.
    if let Some(upload) = upload.filter(|_| entry.stage.is_open()) {
        return Ok(refusal_of(&upload));
    }
    Ok(AdmissionOutcome::Admitted(Admitted {
        architecture: model.architecture.clone(),
        parameters: model.parameters,
        digest: digest(model),
        base_digest: digest(&base_model),
        fingerprint: Some(fingerprint.into()),
        base,
    }))
}

/// Only equal tensors cost the coldkey its keep-alives.
fn refusal_of(upload: &Upload) -> AdmissionOutcome {
    let problems = vec![upload.problem()];
    match upload.sameness {
        Sameness::Tensors => AdmissionOutcome::NotAModel {
            cause: NotAModel::SameAsBase,
            problems,
        },
        Sameness::Function | Sameness::Rounded => AdmissionOutcome::Refused(problems),
    }
}

/// No failure of a base is final for its entry.
async fn examine_base(
    context: &mut Context,
    base: &ModelRef,
    entry: &ModelRef,
) -> Result<Result<ModelFacts, AdmissionOutcome>, Cause> {
    let unusable = |findings: Vec<Finding>| {
        AdmissionOutcome::BaseUnusable(Finding::problems(&findings).join("; "))
    };
    let mut pinned = context.pinned()();
    pinned.always.insert(entry.clone());
    let error = match context.host.inspect(base, &|| pinned.clone()).await {
        Ok((dir, inspection)) => match check_model(&inspection) {
            Ok(facts) => match take_fingerprint(context, base, &digest(facts), &dir).await? {
                Ok(()) => return Ok(Ok(facts.clone())),
                Err(error) => error,
            },
            Err(findings) => return Ok(Err(unusable(findings))),
        },
        Err(ModelError::Fetch(error)) => match error.into_findings() {
            Ok(findings) => return Ok(Err(unusable(findings))),
            Err(error) => error.into(),
        },
        Err(error) => error,
    };
    Ok(Err(match blame(context, base, error).await? {
        Fault::Host => AdmissionOutcome::Failed(Fault::Host),
        Fault::Miner | Fault::Unknown => {
            AdmissionOutcome::BaseUnusable("it cannot be fetched and inspected".into())
        }
    }))
}
