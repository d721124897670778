//! Checks the admitted entries again when the known bases have changed.

use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::model::copies::{Shape, claims};
use reax_rules::model::{self, CopyFindings, Entry, EntryId, ProbeKey, Recheck, Review};
use reax_rules::owner::Subject;
use reax_rules::{Event, ModelRef, Outcome, State, decide};
use reax_store::notes::KnownBases;
use reax_store::{Private, Public, StoreError};

use super::known_bases::{Occasion, take_default_bases, take_listed_bases};
use crate::copies::{CopyCheck, known_bases, missing_bases};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::decisions::public_record;

/// Takes the known bases that admitted entries still lack, and lifts what those bases explain.
#[tracing::instrument(skip_all)]
pub async fn update_known_bases(context: &mut Context) -> Result<(), Cause> {
    let state = context.journal.snapshot();
    let entries = claims::open_to_recheck(&state.model);
    let packages: Vec<_> = entries.filter_map(|entry| entry.package.as_ref()).collect();
    // The bars of an open draw's entries must stay as they are.
    if state.model.open_draw.is_some() || packages.is_empty() {
        return Ok(());
    }
    let is_wanted = |shape: &Shape| {
        (packages.iter()).any(|package| shape.fits(&package.architecture, package.parameters))
    };
    take_listed_bases(context).await?;
    take_default_bases(context, is_wanted, Occasion::Recheck).await?;
    Ok(recheck_entries(context)?)
}

/// The decisions are stored together with the bases that they used, so each change acts once.
pub fn recheck_entries(context: &mut Context) -> Result<(), StoreError> {
    let old: KnownBases = context.store().note("")?.unwrap_or_default();
    let bases = known_bases(context.store(), &context.config.models)?;
    if bases == old {
        return Ok(());
    }
    let now = context.clock.now();
    let mut pass = Pass {
        context,
        old: &old,
        bases: &bases,
        now,
        state: context.state().clone(),
        events: Vec::new(),
        records: Vec::new(),
    };
    // Each entry is compared with the earlier ones as they are after their own check.
    let mut entries: Vec<_> = context.state().model.entries.values().collect();
    entries.sort_by_key(|entry| entry.commitment_order());
    for entry in entries {
        pass.recheck(entry.id)?;
    }
    let Pass {
        events, records, ..
    } = pass;
    let private = Private::set_note("", &bases);
    if records.is_empty() {
        return context.journal.commit(private);
    }
    context.journal.commit(Public {
        at: now,
        rules: context.config.rulebook.at(now),
        events: &events,
        records: &records,
        private,
    })
}

struct Pass<'a> {
    context: &'a Context,
    old: &'a KnownBases,
    bases: &'a KnownBases,
    now: Timestamp,
    /// With the events so far.
    state: State,
    events: Vec<Event>,
    records: Vec<Record>,
}

impl Pass<'_> {
    fn recheck(&mut self, id: EntryId) -> Result<(), StoreError> {
        let rules = self.context.config.rulebook.at(self.now);
        let copies = CopyCheck {
            store: self.context.store(),
            key: &ProbeKey::of_secret(&self.context.secret),
            state: &self.state,
            rules: &rules.copies,
            bases: self.bases,
        };
        let mut entry = self.state.model.entries[&id].clone();
        let Some((nearest_base, upload)) = copies.search_again(&entry)? else {
            return Ok(());
        };
        entry.set_nearest_base(&nearest_base);
        let upload = upload.filter(|upload| self.is_new(&upload.base));
        if upload.is_none() && !self.is_concerned(&entry) {
            return Ok(());
        }
        let found = match entry.stage.is_active() || entry.copies != CopyFindings::default() {
            true => copies.check_copies(&entry)?,
            false => CopyFindings::default(),
        };
        let recheck = Recheck {
            nearest_base,
            found: found.clone(),
            refused: upload.map(|upload| upload.problem()),
            is_held_by_order: self.state.is_held_by_order(Subject::Model(id), rules),
        };
        self.decide(model::Outcome::Recheck(id, recheck.into()))?;
        if claims::is_checked_here(&self.state.model.entries[&id]) {
            self.decide(model::Outcome::Review(id, Review::Copies(found)))?;
        }
        Ok(())
    }

    fn is_new(&self, base: &ModelRef) -> bool {
        self.bases.trusted.contains(base) && !self.old.trusted.contains(base)
    }

    /// Whether the change is about this entry, or about one that it is linked to.
    fn is_concerned(&self, entry: &Entry) -> bool {
        let has_new_base = |entry: &Entry| {
            (entry.fingerprint()).is_some_and(|own| self.is_new(&own.nearest_base.model))
        };
        let lacks_others = (entry.package.as_ref()).is_some_and(|package| {
            missing_bases(self.old, package) != missing_bases(self.bases, package)
        });
        let mut linked = (entry.copies.links()).filter_map(|id| self.state.model.entries.get(&id));
        has_new_base(entry) || lacks_others || linked.any(has_new_base)
    }

    fn decide(&mut self, outcome: model::Outcome) -> Result<(), StoreError> {
        let Context {
            config, journal, ..
        } = self.context;
        let outcome = Outcome::Model(outcome);
        let (events, _) = decide(&self.state, &config.rulebook, &outcome, self.now);
        let record = public_record(journal, config, &outcome, &events)?;
        self.records.extend(record);
        for event in &events {
            self.state.apply(self.now, event);
        }
        self.events.extend(events);
        Ok(())
    }
}
