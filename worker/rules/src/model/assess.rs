//! From the answers that models gave to a draw, to the figures that the rules judge.

use std::collections::BTreeMap;

use sealed_pools::{Answers, Draw, Gain, v4_penalty};

use super::copies::answers::{Agreement, Logits};
use super::draw::{DrawKind, Group, Measured, OverNear, OverParent, PairSe};
use super::entry::{Entry, Lineage};
use super::ids::EntryId;
use super::outcome::{DrawOutcome, Serving};
use super::settings::TrackRules;
use super::state::State;
use crate::common::ModelRef;

/// A played draw.
pub struct Assessment<'a> {
    pub state: &'a State,
    pub rules: TrackRules<'a>,
    pub group: &'a Group,
    pub draw: &'a Draw,
    /// Of each model that answered.
    pub answers: &'a BTreeMap<ModelRef, Answers>,
}

/// One model's answers, and what v4 takes off its score.
struct Marked<'a> {
    answers: &'a Answers,
    measured: Measured,
    penalty: f64,
}

impl Assessment<'_> {
    /// Adds the figures of each holder and member that answered. `outcome` holds the failures.
    pub fn complete(&self, outcome: &mut DrawOutcome) {
        let answered = |ids: &[EntryId]| -> Vec<(&Entry, Marked)> {
            let ids = ids.iter().filter(|id| !outcome.servings.contains_key(id));
            ids.filter_map(|id| self.of_entry(id)).collect()
        };
        let (holders, members) = (answered(&self.group.holders), answered(&self.group.members));
        let mut record = |entry: &Entry, measured| {
            outcome
                .servings
                .insert(entry.id, Serving::Answered(measured));
        };
        holders
            .iter()
            .for_each(|(entry, marked)| record(entry, marked.measured.clone()));

        if let DrawKind::SlotRound { .. } = self.group.kind {
            for (place, (entry, marked)) in members.iter().enumerate() {
                let over_parents = self.over_parents(entry, marked, None);
                record(
                    entry,
                    Measured {
                        over_parents,
                        ..marked.measured.clone()
                    },
                );
                outcome
                    .pair_se
                    .extend(members[..place].iter().map(|(other, theirs)| PairSe {
                        entries: [other.id, entry.id],
                        se: self.gain(marked, theirs).se,
                    }));
            }
        } else if holders.len() == self.state.in_play(&self.group.holders).count() {
            let mut bases = BTreeMap::new();
            for (entry, marked) in &members {
                let Some(base) = entry.package.as_ref().map(|package| &package.base) else {
                    continue;
                };
                if let Some(base) = bases.entry(base).or_insert_with(|| self.mark(base, None)) {
                    record(entry, self.challenge(entry, marked, &holders, base));
                }
            }
        }
    }

    fn challenge(
        &self,
        entry: &Entry,
        marked: &Marked,
        holders: &[(&Entry, Marked)],
        base: &Marked,
    ) -> Measured {
        let total = |marked: &Marked| marked.measured.score.total;
        let best = holders
            .iter()
            .map(|it| &it.1)
            .max_by(|a, b| total(a).total_cmp(&total(b)));
        let near = holders
            .iter()
            .filter(|(holder, _)| entry.lineage.near.contains(&holder.id));
        let over_near = near.map(|(holder, theirs)| OverNear {
            holder: holder.id,
            gain: self.gain(marked, theirs),
            has_more_hits: self.draw.top_hits(marked.answers) > self.draw.top_hits(theirs.answers),
        });
        Measured {
            over_holder: best.map(|best| self.gain(marked, best)),
            over_base: Some(self.gain(marked, base)),
            gap_flag: self
                .draw
                .gap_check(marked.answers, base.answers)
                .and_then(|it| it.flag),
            over_parents: self.over_parents(entry, marked, Some(base)),
            over_near: over_near.collect(),
            ..marked.measured.clone()
        }
    }

    /// The earlier entries of this draw that are linked to the entry, or whose answers are its own.
    fn twins(&self, entry: &Entry, marked: &Marked, base: Option<&Marked>) -> Vec<EntryId> {
        let rules = self.rules.copies;
        let [own, base] = [Some(marked), base].map(|it| Some(Logits::of_draw(it?.answers)));
        let is_twin = |other: &&Entry| {
            let theirs = self
                .answers
                .get(&other.commitment.model)
                .map(Logits::of_draw);
            let both = theirs.as_ref().zip(own.as_ref());
            let agreement =
                both.and_then(|(theirs, own)| Agreement::of(base.as_ref(), theirs, own));
            agreement.is_some_and(|it| it.is_of_twins(rules))
        };
        let Group {
            holders, members, ..
        } = self.group;
        let others = holders
            .iter()
            .chain(members)
            .filter_map(|id| self.state.entries.get(id));
        let earlier = others.filter(|other| rules.by_likeness && other.precedes(entry));
        earlier
            .filter(|it| entry.lineage.linked.contains(&it.id) || is_twin(it))
            .map(|twin| twin.id)
            .collect()
    }

    /// Against each parent that answered this draw, and each twin that it shows.
    fn over_parents(
        &self,
        entry: &Entry,
        marked: &Marked,
        base: Option<&Marked>,
    ) -> Vec<OverParent> {
        let twins = Lineage {
            parents: self.twins(entry, marked, base),
            ..Lineage::default()
        };
        let parents = entry.lineage.with(&twins).parents;
        let parents = parents.iter().filter_map(|id| self.of_entry(id));
        let over = |(parent, theirs): (&Entry, Marked)| OverParent {
            parent: parent.id,
            gain: self.gain(marked, &theirs),
            competence: self.draw.competence_gain(marked.answers, theirs.answers),
        };
        parents.map(over).collect()
    }

    /// The gain is net of both penalties; its standard error is that of the raw scores.
    fn gain(&self, ours: &Marked, theirs: &Marked) -> Gain {
        let Gain { gain, se } = self.draw.gain(ours.answers, theirs.answers);
        Gain {
            gain: gain - ours.penalty + theirs.penalty,
            se,
        }
    }

    fn of_entry(&self, id: &EntryId) -> Option<(&Entry, Marked<'_>)> {
        let entry = self.state.entries.get(id)?;
        Some((entry, self.mark(&entry.commitment.model, Some(entry))?))
    }

    /// v4's gap penalty follows from all of an entry's draws so far.
    fn mark(&self, model: &ModelRef, entry: Option<&Entry>) -> Option<Marked<'_>> {
        let answers = self.answers.get(model)?;
        let (mut score, v4_gap) = (self.draw.score(answers), self.draw.v4_gap(answers));
        let earlier = entry.into_iter().flat_map(|entry| &entry.results);
        let earlier = earlier.filter(|result| result.kind != DrawKind::Screening);
        let gaps = |gap| {
            earlier
                .filter_map(|it| it.measured.v4_gap)
                .chain([gap])
                .collect::<Vec<_>>()
        };
        let penalty = v4_gap.map_or(0.0, |gap| v4_penalty(&gaps(gap), self.rules.score));
        score.total -= penalty;
        score.non_procedural = score.non_procedural.map(|points| points - penalty);
        Some(Marked {
            answers,
            measured: Measured {
                v4_gap,
                ..Measured::score_only(score)
            },
            penalty,
        })
    }
}
