//! What the figures of one draw imply of each other, which anyone can check without its items.

use std::collections::{BTreeMap, BTreeSet};

use sealed_pools::{Evaluation, Gain};

use super::draw::{DrawKind, Group, Measured};
use super::entry::Entry;
use super::ids::EntryId;
use super::outcome::{DrawOutcome, RunResult};
use super::settings::TrackRules;
use super::state::State;
use crate::common::ModelRef;

/// In points. It allows for another order of the same sums.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Contradiction {
    #[error("an entry has a result on a draw that it is not in")]
    Stranger,
    #[error("the total of UID {0} does not follow from its parts")]
    Total(u16),
    #[error("the gain of UID {uid} over {bar} is not the difference of their scores")]
    Gain { uid: u16, bar: &'static str },
    #[error("UID {0} lacks a gain that the rules ask for, or has one too many")]
    Bars(u16),
    #[error("a standard error is negative, or a pair of a slot has none or several")]
    Spread,
    #[error("a model has a score, but no run or no root")]
    Roots,
}

struct Figures<'a> {
    state: &'a State,
    group: &'a Group,
    outcome: &'a DrawOutcome,
    answered: BTreeMap<EntryId, (&'a Entry, &'a Measured)>,
}

impl DrawOutcome {
    /// Passes whatever [`super::Assessment`] gives for the open draw.
    pub fn check(&self, state: &State, rules: &TrackRules) -> Result<(), Contradiction> {
        let Some(group) = state.open_draw.as_ref().map(|open| &open.group) else {
            return Ok(());
        };
        let mut answered = BTreeMap::new();
        for (id, result) in &self.run_results {
            let is_in = group.holders.contains(id) || group.members.contains(id);
            let entry = state.entries.get(id).filter(|_| is_in);
            let entry = entry.ok_or(Contradiction::Stranger)?;
            if let RunResult::Answered(measured) = result {
                answered.insert(*id, (entry, measured));
            }
        }
        let figures = Figures {
            state,
            group,
            outcome: self,
            answered,
        };
        figures.check(rules)
    }
}

fn is_same(one: f64, other: f64) -> bool {
    (one - other).abs() <= ROUNDING
}

fn require(holds: bool, contradiction: Contradiction) -> Result<(), Contradiction> {
    holds.then_some(()).ok_or(contradiction)
}

impl Figures<'_> {
    fn check(&self, rules: &TrackRules) -> Result<(), Contradiction> {
        let is_round = matches!(self.group.kind, DrawKind::SlotRound { .. });
        let mut bases = BTreeMap::new();
        for &(entry, measured) in self.answered.values() {
            let model = &entry.commitment.model;
            let has_run = self.has_root(model) && self.outcome.shown_to.contains(model);
            require(has_run, Contradiction::Roots)?;
            check_total(entry, measured, rules)?;
            let is_holder = self.group.holders.contains(&entry.id);
            if !is_holder {
                self.check_parents(entry, measured)?;
            }
            if !is_holder && !is_round {
                self.check_holders(entry, measured)?;
                self.check_base(entry, measured, &mut bases)?;
                continue;
            }
            let has_no_bar = measured.over_holder.or(measured.over_base).is_none()
                && measured.over_near.is_empty()
                && (!is_holder || measured.over_parents.is_empty());
            require(has_no_bar, Contradiction::Bars(entry.commitment.uid))?;
        }
        self.check_pairs(is_round)
    }

    fn has_root(&self, model: &ModelRef) -> bool {
        (self.outcome.seal.as_ref()).is_some_and(|seal| seal.roots.contains_key(model))
    }

    fn total(&self, id: &EntryId) -> Option<f64> {
        Some(self.answered.get(id)?.1.score.total)
    }

    fn check_holders(&self, entry: &Entry, measured: &Measured) -> Result<(), Contradiction> {
        let holders = &self.group.holders;
        let best = holders
            .iter()
            .filter_map(|id| self.total(id))
            .reduce(f64::max);
        let has_met = |holder: &Entry| holder.is_set_aside || self.total(&holder.id).is_some();
        let near = (holders.iter())
            .filter(|id| entry.copies.near.contains(id) && self.answered.contains_key(id));
        let has_each = self.state.active(holders).all(has_met)
            && measured.over_holder.is_some() == best.is_some()
            && measured.over_near.iter().map(|over| &over.holder).eq(near);
        require(has_each, Contradiction::Bars(entry.commitment.uid))?;
        let near = (measured.over_near.iter()).map(|over| (over.gain, self.total(&over.holder)));
        let mut gains = measured
            .over_holder
            .map(|gain| (gain, best))
            .into_iter()
            .chain(near);
        gains.try_for_each(|(gain, theirs)| check_gain(entry, measured, gain, theirs, "the holder"))
    }

    /// The log has no score of a base. `bases` has the one that the first gain over each implies.
    fn check_base<'a>(
        &self,
        entry: &'a Entry,
        measured: &Measured,
        bases: &mut BTreeMap<&'a ModelRef, f64>,
    ) -> Result<(), Contradiction> {
        let both = entry.package.as_ref().zip(measured.over_base);
        let (package, gain) = both.ok_or(Contradiction::Bars(entry.commitment.uid))?;
        require(self.has_root(&package.base), Contradiction::Roots)?;
        let implied = measured.score.total - gain.gain;
        let theirs = *bases.entry(&package.base).or_insert(implied);
        check_gain(entry, measured, gain, Some(theirs), "its base")
    }

    fn check_parents(&self, entry: &Entry, measured: &Measured) -> Result<(), Contradiction> {
        let has_run = |id: &EntryId| {
            let parent = self.state.entries.get(id);
            parent.is_some_and(|parent| self.has_root(&parent.commitment.model))
        };
        let met: BTreeSet<_> = measured
            .over_parents
            .iter()
            .map(|over| &over.parent)
            .collect();
        let mut known = entry.copies.parents.iter().filter(|id| has_run(id));
        let has_each = known.all(|id| met.contains(id)) && met.iter().all(|id| has_run(id));
        require(has_each, Contradiction::Bars(entry.commitment.uid))?;
        measured.over_parents.iter().try_for_each(|over| {
            require(over.competence.se >= 0.0, Contradiction::Spread)?;
            let theirs = self.total(&over.parent);
            check_gain(entry, measured, over.gain, theirs, "its parent")
        })
    }

    fn check_pairs(&self, is_round: bool) -> Result<(), Contradiction> {
        let ids = || self.answered.keys().copied().filter(|_| is_round);
        let wanted = ids().flat_map(|one| {
            ids()
                .filter(move |&other| one < other)
                .map(move |other| [one, other])
        });
        let pairs = &self.outcome.pair_se;
        let mut given: Vec<_> = pairs.iter().map(|pair| pair.entries).collect();
        given.iter_mut().for_each(|entries| entries.sort());
        given.sort();
        let holds = wanted.eq(given) && pairs.iter().all(|pair| pair.se >= 0.0);
        require(holds, Contradiction::Spread)
    }
}

/// Under v4 the parts of a total are private.
fn check_total(
    entry: &Entry,
    measured: &Measured,
    rules: &TrackRules,
) -> Result<(), Contradiction> {
    let score = &measured.score;
    let w_n = rules.score.w_n;
    let of_parts = (1.0 - w_n) * score.t_eq.unwrap_or(0.0) + w_n * score.n_eq.unwrap_or(0.0);
    let holds = rules.evaluation == Evaluation::V4 || is_same(score.total, of_parts);
    require(holds, Contradiction::Total(entry.commitment.uid))
}

/// `theirs` is the bar's total, if the draw has it.
fn check_gain(
    entry: &Entry,
    measured: &Measured,
    Gain { gain, se }: Gain,
    theirs: Option<f64>,
    bar: &'static str,
) -> Result<(), Contradiction> {
    let uid = entry.commitment.uid;
    require(se >= 0.0, Contradiction::Spread)?;
    let holds = theirs.is_none_or(|theirs| is_same(gain, measured.score.total - theirs));
    require(holds, Contradiction::Gain { uid, bar })
}
