//! The images that the worker keeps, so that taking one off its registry changes nothing.

use std::collections::BTreeSet;

use super::bars::{champion_bar, parent_lines};
use super::entry::{Entry, Stage};
use super::measurement::track::Track;
use super::settings::TitleRules;
use super::state::State;
use crate::common::Digest;

/// Of the images that no entry has for a parent yet.
const MAX_LIKELY_PARENTS: usize = 4;

impl State {
    /// Those of the champion, the challengers, the open session, and each open entry's parents. A parent
    /// could hide as soon as it sees its child, so the fastest images that could be run as one stay too.
    pub fn kept_images(&self, rules: &TitleRules, track: &Track) -> BTreeSet<Digest> {
        let in_session = self.session.iter().map(|session| session.entry);
        let titled = (self.committed_entries())
            .filter(|entry| entry.stage == Stage::Champion || entry.stage.is_challenging());
        let parents = (self.committed_entries())
            .filter(|entry| entry.stage.is_open())
            .flat_map(|child| parent_lines(self, child, &[], track))
            .map(|line| line.parent)
            .filter(|parent| self.may_run_as_parent(parent, rules));
        let kept = (in_session.filter_map(|id| self.entries.get(&id)))
            .chain(titled)
            .chain(parents)
            .chain(self.likely_parents(rules, track));
        kept.map(Entry::digest).cloned().collect()
    }

    /// A parent is run only for a child that is over the champion's bar, and near the parent's line.
    fn likely_parents(&self, rules: &TitleRules, track: &Track) -> impl Iterator<Item = &Entry> {
        let least = champion_bar(self, track) / (1.0 + track.margin()).powi(2);
        let mut fast: Vec<_> = (self.entries.values())
            .filter_map(|entry| Some((entry, entry.best_score()?)))
            .filter(|&(entry, best)| best > least && self.may_run_as_parent(entry, rules))
            .collect();
        fast.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        (fast.into_iter().take(MAX_LIKELY_PARENTS)).map(|(entry, _)| entry)
    }
}
