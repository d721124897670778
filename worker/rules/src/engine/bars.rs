//! The scores that a challenger must reach, and all else that keeps an entry from the title.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::entry::{Entry, ParentRun, Stage};
use super::measurement::track::Track;
use super::settings::TitleRules;
use super::state::State;
use crate::common::{Code, Reason};

/// What one parent's hotkey asks of a child.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// That hotkey's best image.
    pub parent: &'a Entry,
    pub score: f64,
    /// Whether the parent has had its run in the session, even one that failed.
    pub was_run: bool,
}

/// The champion's held score plus the margin; on a vacant track, the minimum gain.
pub fn champion_bar(state: &State, track: &Track) -> f64 {
    let held = state
        .champion()
        .filter(|(_, champion)| !champion.is_set_aside)
        .and_then(|(_, champion)| champion.held_score());
    held.map_or(0.0, |score| score * (1.0 + track.margin()))
        .max(track.min_score())
}

/// The lines of a session with these parent runs, the highest first.
pub fn parent_lines<'a>(
    state: &'a State,
    child: &Entry,
    runs: &[ParentRun],
    track: &Track,
) -> Vec<Line<'a>> {
    let line = |(parent, best): (&'a Entry, f64)| {
        let run = runs.iter().find(|run| run.parent == parent.id);
        let alongside = run.and_then(|run| run.score);
        let score = alongside.map_or(best, |score| {
            score.max(parent.lowest_score().unwrap_or(best))
        });
        Line {
            parent,
            score: score * (1.0 + track.margin()),
            was_run: run.is_some(),
        }
    };
    let mut lines: Vec<_> = best_images(state, child).map(line).collect();
    lines.sort_by(|a, b| b.score.total_cmp(&a.score));
    lines
}

/// Each parent hotkey's best image, with its best score ever. Images committed after the child do
/// not count: a parent could otherwise bar its child by committing the child's own code.
fn best_images<'a>(
    state: &'a State,
    child: &Entry,
) -> impl Iterator<Item = (&'a Entry, f64)> + use<'a> {
    let parents = child.parents();
    let hotkeys = parents.iter().filter_map(|id| state.entries.get(id));
    let best = hotkeys.filter_map(|parent| {
        let counts = |image: &&Entry| {
            (image.id < child.id || parents.contains(&image.id)) && !image.is_struck()
        };
        let images = state.entries_of(&parent.commitment.hotkey).filter(counts);
        let scored = images.filter_map(|image| Some((image, image.best_score()?)));
        scored
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|best| (best.0.id, best))
    });
    best.collect::<BTreeMap<_, _>>().into_values()
}

impl State {
    /// Whether the owner lets the image run. That is a decision on the image, whichever entry it named.
    pub(super) fn may_run_as_parent(&self, parent: &Entry, rules: &TitleRules) -> bool {
        let is_refused =
            |entry: &Entry| entry.is_struck() || matches!(entry.stage, Stage::Rejected { .. });
        parent.screened.is_some()
            && (parent.is_reviewed || !rules.requires_review)
            && !self.of_same_image(parent).any(is_refused)
    }

    /// An earlier parent holds its child back while its own first measurement is still to be expected.
    /// If it returns to the queue after the child has contended, only its score can stop the child.
    pub fn unscored_parent(&self, child: &Entry, now: Timestamp) -> Option<&Entry> {
        let is_expected = |parent: &&Entry| {
            !parent.is_given_up(now) && self.paused_until(&parent.commitment.hotkey, now).is_none()
        };
        let earlier = child
            .parents()
            .into_iter()
            .filter(|parent| *parent < child.id && !child.passed_parents.contains(parent));
        earlier
            .filter_map(|id| self.entries.get(&id))
            .filter(|parent| parent.awaits_measurement() && parent.best_score().is_none())
            .find(is_expected)
    }

    /// Why a measured entry cannot take the title now; `None` if it is clear and each of its
    /// sessions is over every bar.
    pub fn obstacle(&self, entry: &Entry, track: &Track, now: Timestamp) -> Option<Reason> {
        let Some(copies) = &entry.copies else {
            return Some(Code::CopiesUnchecked.because("it has not been checked for copies yet"));
        };
        if let Some(defect) = &copies.defect {
            return Some(
                Code::BarredFromTitle.because(format!("it is barred from the title: {defect}")),
            );
        } else if entry.is_held {
            return Some(
                Code::AwaitsReview.because("it awaits review after failures of unknown cause"),
            );
        } else if self.paused_until(&entry.commitment.hotkey, now).is_some() {
            return Some(Code::Paused.because("its hotkey is paused"));
        } else if let Some(parent) = self.unscored_parent(entry, now) {
            return Some(Code::ParentUnscored.because(format!(
                "its parent, UID {}, has no score yet",
                parent.commitment.uid
            )));
        }
        let bar = champion_bar(self, track);
        entry.measurements.iter().find_map(|session| {
            let Some(score) = session.score() else {
                return Some(Code::InvalidSession.because("a session was invalid"));
            };
            if score < bar {
                return Some(Code::UnderBar.because(format!(
                    "its score of {score:.4} is under the bar of {bar:.4}"
                )));
            }
            let lines = parent_lines(self, entry, &session.parent_runs, track);
            let Line {
                parent,
                score: line,
                ..
            } = lines.first().filter(|line| score < line.score)?;
            let uid = parent.commitment.uid;
            Some(Code::UnderParentLine.because(format!(
                "its score of {score:.4} is under the line of {line:.4} of UID {uid}"
            )))
        })
    }
}
