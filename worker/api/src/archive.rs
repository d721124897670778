//! Keeps what a view says of the past, so that the next view costs only what has changed.
//!
//! An entry is live while it is active, committed as an engine, or in a paid place. Only then does
//! its view depend on the time, the chain or the approvals, and only then is it made for each view.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use reax_rules::model::{EntryId, Turn};
use reax_rules::owner::Subject;
use reax_rules::{Hotkey, Rulebook};

use crate::changes::Changes;
use crate::engine::{EngineTurns, MeasurementRow, engine_entry, engine_turns, measurement_rows};
use crate::entries::{Entries, Entry, KeptEntries};
use crate::facts::Facts;
use crate::model::{ResultRow, model_entry, result_rows};
use crate::reviews::Reviews;
use crate::schedule::{self, SlotView};
use crate::settings::ApiSettings;
use crate::shares::SharesView;
use crate::titles::{TenureView, tenures};

#[derive(Default)]
pub struct Archive {
    basis: Option<Basis>,
    kept: BTreeMap<Subject, Kept>,
    /// With their places in `entries`.
    live: BTreeMap<Subject, usize>,
    entries: Arc<KeptEntries>,
    pub(crate) results: Arc<[ResultRow]>,
    pub(crate) measurements: Arc<[Arc<MeasurementRow>]>,
    pub(crate) slots: Arc<[SlotView]>,
    pub(crate) tenures: Arc<[TenureView]>,
}

/// What the views of entries that are not live, and the slots, depend on besides their own events.
#[derive(PartialEq)]
struct Basis {
    rulebook: Rulebook,
    rules_start: Timestamp,
    settings: ApiSettings,
    has_engine_track: bool,
    has_chain: bool,
    holders: Vec<EntryId>,
    paused: Vec<Hotkey>,
    next_slots: [Timestamp; 2],
}

struct Kept {
    entry: Arc<Entry>,
    /// Oldest first. A model has only results, and an engine only sessions.
    results: Vec<ResultRow>,
    sessions: Vec<Arc<MeasurementRow>>,
}

/// Makes the view of one entry.
pub(crate) struct Maker<'a> {
    facts: &'a Facts<'a>,
    shares: &'a SharesView,
    reviews: &'a Reviews,
    model_turns: BTreeMap<EntryId, (usize, &'a Turn<'a>)>,
    engine_turns: EngineTurns,
}

impl Basis {
    fn of(facts: &Facts) -> Self {
        let now = facts.now;
        let rules = facts.rulebook.at(now);
        let pauses = facts.state.engine.pauses.iter();
        let paused = pauses.filter(|(_, pause)| now < pause.until);
        Self {
            rulebook: facts.rulebook.clone(),
            rules_start: rules.starts,
            settings: facts.settings.clone(),
            has_engine_track: facts.has_engine_track,
            has_chain: facts.chain.is_some(),
            holders: facts.state.model.holders().to_vec(),
            paused: paused.map(|(hotkey, _)| hotkey.clone()).collect(),
            next_slots: [
                rules.slot.next_after(now),
                rules.engine.title.slot_from(now),
            ],
        }
    }
}

impl<'a> Maker<'a> {
    pub fn new(
        facts: &'a Facts<'a>,
        turns: &'a [Turn<'a>],
        shares: &'a SharesView,
        reviews: &'a Reviews,
    ) -> Self {
        let places = turns.iter().zip(1..);
        Self {
            facts,
            shares,
            reviews,
            model_turns: (places.map(|(turn, place)| (turn.entry.id, (place, turn)))).collect(),
            engine_turns: engine_turns(facts),
        }
    }

    fn entry(
        &self,
        subject: Subject,
        results: &[ResultRow],
        sessions: &[Arc<MeasurementRow>],
    ) -> Entry {
        let &Self {
            facts,
            shares,
            reviews,
            ..
        } = self;
        match subject {
            Subject::Model(id) => {
                let entry = &facts.state.model.entries[&id];
                let turn = self.model_turns.get(&id).copied();
                Entry::Generalist(model_entry(facts, entry, results, turn, shares, reviews))
            }
            Subject::Engine(id) => {
                let entry = &facts.state.engine.entries[&id];
                let turn = self.engine_turns.get(&id).copied();
                Entry::Engine(engine_entry(facts, entry, sessions, turn, shares, reviews))
            }
        }
    }

    fn kept(&self, subject: Subject) -> Kept {
        let state = self.facts.state;
        let mut results = Vec::new();
        let mut sessions = Vec::new();
        match subject {
            Subject::Model(id) => results = result_rows(self.facts, &state.model.entries[&id]),
            Subject::Engine(id) => {
                sessions = measurement_rows(&state.engine, &state.engine.entries[&id])
            }
        }
        Kept {
            entry: self.entry(subject, &results, &sessions).into(),
            results,
            sessions,
        }
    }
}

impl Archive {
    /// Takes in the changes, and gives every entry as it is now.
    pub(crate) fn update(&mut self, maker: &Maker, changes: &Changes) -> Entries {
        let basis = Some(Basis::of(maker.facts));
        if basis != self.basis {
            self.basis = basis;
            self.take_in(maker, &Changes::everything());
        } else if !changes.is_empty() {
            self.take_in(maker, changes);
        }
        let live = self.live.iter().map(|(&subject, &place)| {
            let kept = &self.kept[&subject];
            (place, maker.entry(subject, &kept.results, &kept.sessions))
        });
        Entries::new(self.entries.clone(), live.collect())
    }

    fn take_in(&mut self, maker: &Maker, changes: &Changes) {
        let state = maker.facts.state;
        let models =
            (state.model.entries.keys()).map(|&id| (Subject::Model(id), changes.touches_model(id)));
        let engines = (state.engine.entries.values())
            .map(|entry| (Subject::Engine(entry.id), changes.touches_engine(entry)));
        for (subject, is_touched) in models.chain(engines) {
            // One that was live may no longer be.
            if is_touched || self.live.contains_key(&subject) || !self.kept.contains_key(&subject) {
                self.kept.insert(subject, maker.kept(subject));
            }
        }
        self.list_entries(&live_subjects(maker.facts));
        self.list_rows();
        self.slots = schedule::slots(maker.facts).into();
        self.tenures = tenures(state).into();
    }

    fn list_entries(&mut self, live: &BTreeSet<Subject>) {
        let mut entries = Vec::from_iter(&self.kept);
        entries.sort_by_cached_key(|(_, kept)| kept.entry.commit_block());
        entries.reverse();
        let places = entries.iter().map(|(subject, _)| **subject).zip(0..);
        self.live = places
            .filter(|(subject, _)| live.contains(subject))
            .collect();
        let entries = entries.iter().map(|(_, kept)| kept.entry.clone());
        self.entries = KeptEntries::new(entries.collect()).into();
    }

    fn list_rows(&mut self) {
        let kept = || self.kept.values();
        let mut results = Vec::from_iter(kept().flat_map(|kept| &kept.results).cloned());
        results.sort_by_cached_key(|row| Reverse((row.result.draw, row.result.at)));
        let mut sessions = Vec::from_iter(kept().flat_map(|kept| &kept.sessions).cloned());
        sessions.sort_by_cached_key(|row| Reverse((row.session.session, row.session.at)));
        self.results = results.into();
        self.measurements = sessions.into();
    }
}

fn live_subjects(facts: &Facts) -> BTreeSet<Subject> {
    let state = facts.state;
    let models = state.model.all_active();
    (models.map(|entry| Subject::Model(entry.id)))
        .chain(state.engine.committed.iter().copied().map(Subject::Engine))
        .chain(state.placed(facts.rulebook.at(facts.now)))
        .collect()
}
