//! The end of an admission: comparing the entry with the bases and the earlier entries.

use reax_rules::model::admission::NotAModel;
use reax_rules::model::copies::{Sameness, Upload, claims};
use reax_rules::model::{self, AdmissionOutcome, Admitted, EntryId, Review};
use reax_rules::{Outcome, State, decide};
use reax_store::notes::KnownBases;
use reax_store::{Private, Public, StoreError};

use crate::copies::{CopyCheck, known_bases};
use crate::scheduler::context::Context;
use crate::scheduler::decisions::public_record;

/// An entry that has passed every job of its admission.
pub struct Examined {
    pub entry: EntryId,
    pub order: (u64, u16, EntryId),
    /// It lacks the fingerprint's hashes, which depend on the earlier entries.
    pub package: Admitted,
}

/// An admission and the copy checks that follow from it are stored together, so that no restart
/// leaves an entry unchecked.
#[tracing::instrument(name = "admit", skip_all, fields(uid = examined.order.1))]
pub fn commit_admission(context: &Context, examined: &Examined) -> Result<(), StoreError> {
    let id = examined.entry;
    let config = &context.config();
    let bases = &known_bases(context.store(), &config.models)?;
    let outcome = Outcome::Model(model::Outcome::Admission(
        id,
        outcome_of(context, bases, examined)?,
    ));
    let now = context.time_to_log()?;
    let mut state = State::clone(&context.state());
    let (mut events, rules) = decide(&state, &config.rulebook, &outcome, now);
    let mut records = Vec::from_iter(public_record(
        &context.journal(),
        config,
        &outcome,
        &events,
    )?);
    for event in &events {
        state.apply(now, event);
    }
    let copies = CopyCheck {
        store: context.store(),
        key: &context.probe_key(),
        state: &state,
        rules: &rules.copies,
        bases,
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
        let found = Review::Copies(copies.check_copies(entry)?);
        let checked = Outcome::Model(model::Outcome::Review(entry.id, found));
        let (found, _) = decide(&state, &config.rulebook, &checked, now);
        records.extend(public_record(&context.journal(), config, &checked, &found)?);
        events.extend(found);
    }
    if records.is_empty() {
        return Ok(());
    }
    context.commit(Public {
        at: now,
        rules,
        events: &events,
        records: &records,
        private: Private::Nothing,
    })
}

fn outcome_of(
    context: &Context,
    bases: &KnownBases,
    examined: &Examined,
) -> Result<AdmissionOutcome, StoreError> {
    let state = &context.state();
    let config = context.config();
    let entry = &state.model.entries[&examined.entry];
    let copies = CopyCheck {
        store: context.store(),
        key: &context.probe_key(),
        state,
        rules: &config.rulebook.at(context.clock.now()).copies,
        bases,
    };
    let (fingerprint, upload) = copies.fingerprint_hashes(entry, &examined.package.base)?;
    // What upstream has decided stands.
    if let Some(upload) = upload.filter(|_| entry.stage.is_open()) {
        return Ok(refusal_of(&upload));
    }
    Ok(AdmissionOutcome::Admitted(Admitted {
        fingerprint: Some(fingerprint.into()),
        ..examined.package.clone()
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
