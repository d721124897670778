//! Who has a title or a paid place, so that the owner sees how an order changes that.

use std::collections::{BTreeMap, BTreeSet};

use reax_api::identify_entry;
use reax_rules::Competition;
use reax_rules::owner::Subject;

use super::context::OwnerContext;
use crate::publish::counted_approvals;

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

/// The entries with a title or a place whose approvals count.
pub fn approved_places(context: &OwnerContext) -> BTreeSet<Subject> {
    let OwnerContext {
        config, state, now, ..
    } = context;
    let approvals = counted_approvals(config, &state.withheld(context.rules()));
    let is_approved = |subject: &Subject| {
        let award = state.award(*subject, *now);
        award.is_some_and(|award| {
            approvals.covers(&award.track_id, &award.hotkey, &award.submission_id, *now)
        })
    };
    state.placed(context.rules()).filter(is_approved).collect()
}

/// Of the entries that still have a place. `before` are those that were approved.
pub fn changes_of_approval(
    context: &OwnerContext,
    before: &BTreeSet<Subject>,
    places: &Places,
) -> Vec<String> {
    let after = approved_places(context);
    let changed = before
        .symmetric_difference(&after)
        .filter(|subject| places.contains_key(subject));
    let change = |subject: &Subject| {
        let (uid, _) = identify_entry(&context.state, *subject);
        match after.contains(subject) {
            true => format!("UID {uid} is paid its share again"),
            false => format!("UID {uid} is no longer paid its share"),
        }
    };
    changed.map(change).collect()
}
