//! Checks the admitted entries again when the known bases have changed.

use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::model::copies::claims;
use reax_rules::model::{self, CopyFindings, Entry, EntryId, Recheck, Review};
use reax_rules::owner::Subject;
use reax_rules::{Event, ModelRef, Outcome, State, decide};
use reax_store::notes::KnownBases;
use reax_store::{Private, Public, StoreError};

use crate::copies::{CopyCheck, known_bases, missing_bases};
use crate::scheduler::context::Context;
use crate::scheduler::decisions::public_record;

/// The decisions are stored together with the bases that they used, so each change acts once.
pub fn recheck_entries(context: &Context) -> Result<(), StoreError> {
    let old: KnownBases = context.store().note("")?.unwrap_or_default();
    let bases = known_bases(context.store(), &context.config().models)?;
    if bases == old {
        return Ok(());
    }
    let now = context.time_to_log()?;
    let mut pass = Pass {
        context,
        old: &old,
        bases: &bases,
        now,
        state: State::clone(&context.state()),
        events: Vec::new(),
        records: Vec::new(),
    };
    // Each entry is compared with the earlier ones as they are after their own check.
    let mut order: Vec<_> = pass
        .state
        .model
        .entries
        .values()
        .map(Entry::commitment_order)
        .collect();
    order.sort();
    for (_, _, id) in order {
        pass.recheck(id)?;
    }
    let Pass {
        events, records, ..
    } = pass;
    let private = Private::set_note("", &bases);
    if records.is_empty() {
        return context.commit(private);
    }
    context.commit(Public {
        at: now,
        rules: context.config().rulebook.at(now),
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
        let config = self.context.config();
        let rules = config.rulebook.at(self.now);
        let copies = CopyCheck {
            store: self.context.store(),
            key: &self.context.probe_key(),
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
            is_held_by_order: self.state.hold_on(Subject::Model(id), rules).is_some(),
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
        let config = &self.context.config();
        let outcome = Outcome::Model(outcome);
        let (events, _) = decide(&self.state, &config.rulebook, &outcome, self.now);
        let record = public_record(&self.context.journal(), config, &outcome, &events)?;
        self.records.extend(record);
        for event in &events {
            self.state.apply(self.now, event);
        }
        self.events.extend(events);
        Ok(())
    }
}
