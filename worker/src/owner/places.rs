//! Who has a title or a paid place, so that the owner sees how an order changes that.

use std::collections::{BTreeMap, BTreeSet};

use reax_api::identify_entry;
use reax_rules::Competition;
use reax_rules::owner::Subject;

use super::context::OwnerContext;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    FormerChampion,
    Holder,
}

pub type Places = BTreeMap<Subject, Place>;

pub fn places(context: &OwnerContext) -> Places {
    let state = &context.state;
    let engine_champion = state.engine.champion().map(|(_, entry)| entry.id);
    let is_holder = |subject| match subject {
        Subject::Model(id) => state.model.holders().contains(&id),
        Subject::Engine(id) => engine_champion == Some(id),
    };
    let place = |subject| match is_holder(subject) {
        true => (subject, Place::Holder),
        false => (subject, Place::FormerChampion),
    };
    state.placed(context.rules()).map(place).collect()
}

pub fn changes_of_place(context: &OwnerContext, before: &Places, after: &Places) -> Vec<String> {
    let subjects: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |subject: &Subject| {
        let title = match subject.track() {
            Competition::Generalist => "the generalist title",
            Competition::Engine => "the engine title",
        };
        let what = match (before.get(subject), after.get(subject)) {
            (before, after) if before == after => return None,
            (_, Some(Place::Holder)) => format!("gets {title}"),
            (Some(Place::Holder), _) => format!("loses {title}, and its pay"),
            (_, Some(Place::FormerChampion)) => "gets a former champion's place".into(),
            _ => "loses its former champion's place".into(),
        };
        let (uid, _) = identify_entry(&context.state, *subject);
        Some(format!("UID {uid} {what}"))
    };
    subjects.into_iter().filter_map(change).collect()
}
