//! From the answers that models gave to a draw, to the figures that the rules judge.

use std::collections::BTreeMap;

use reax_protocol::fingerprint::Sha256;
use sealed_pools::{Answers, Draw, Gain, v4_penalty};

use super::copies::answers::{Agreement, Logits};
use super::copies::claims::may_share_undeclared_start;
use super::draw::{DrawKind, Group, Measured, OverNear, OverParent, PairSe};
use super::entry::{CopyFindings, Entry};
use super::ids::EntryId;
use super::outcome::{DrawOutcome, RunResult};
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
struct Scored<'a> {
    answers: &'a Answers,
    measured: Measured,
    penalty: f64,
}

impl Assessment<'_> {
    /// Adds the figures of each holder and member that answered. `outcome` holds the failures.
    pub fn complete(&self, outcome: &mut DrawOutcome) {
        let answered = |ids: &[EntryId]| -> Vec<(&Entry, Scored)> {
            let ids = ids
                .iter()
                .filter(|id| !outcome.run_results.contains_key(id));
            ids.filter_map(|id| self.of_entry(id)).collect()
        };
        let mut holders = answered(&self.group.holders);
        // One that has lost its title during the draw is no bar.
        holders.retain(|(holder, _)| holder.stage.is_active());
        let members = answered(&self.group.members);
        let mut record = |entry: &Entry, measured| {
            outcome
                .run_results
                .insert(entry.id, RunResult::Answered(measured));
        };
        for (entry, scored) in &holders {
            record(entry, scored.measured.clone());
        }

        let is_settled = |holder: &Entry| {
            holder.is_set_aside || holders.iter().any(|(answered, _)| answered.id == holder.id)
        };
        if let DrawKind::SlotRound { .. } = self.group.kind {
            for (place, (entry, scored)) in members.iter().enumerate() {
                let over_parents = self.over_parents(entry, scored, None);
                record(
                    entry,
                    Measured {
                        over_parents,
                        ..scored.measured.clone()
                    },
                );
                outcome
                    .pair_se
                    .extend(members[..place].iter().map(|(other, theirs)| PairSe {
                        entries: [other.id, entry.id],
                        se: self.gain(scored, theirs).se,
                    }));
            }
        } else if self.state.active(&self.group.holders).all(is_settled) {
            let mut bases = BTreeMap::new();
            for (entry, scored) in &members {
                let Some(base) = entry.package.as_ref().map(|package| &package.base) else {
                    continue;
                };
                if let Some(base) = bases
                    .entry(base)
                    .or_insert_with(|| self.score_of(base, None))
                {
                    record(entry, self.challenge(entry, scored, &holders, base));
                }
            }
        }
    }

    /// The root of each run.
    pub fn roots(&self) -> BTreeMap<ModelRef, Sha256> {
        let marked = self.draw.marked(&Vec::from_iter(self.answers.values()));
        let models = self.answers.keys().cloned().enumerate();
        models
            .map(|(run, model)| (model, marked.root(run)))
            .collect()
    }

    fn challenge(
        &self,
        entry: &Entry,
        scored: &Scored,
        holders: &[(&Entry, Scored)],
        base: &Scored,
    ) -> Measured {
        let total = |scored: &Scored| scored.measured.score.total;
        let best = holders
            .iter()
            .map(|holder| &holder.1)
            .max_by(|a, b| total(a).total_cmp(&total(b)));
        let near = holders
            .iter()
            .filter(|(holder, _)| entry.copies.near.contains(&holder.id));
        let over_near = near.map(|(holder, theirs)| OverNear {
            holder: holder.id,
            gain: self.gain(scored, theirs),
            has_more_hits: self.draw.top_hits(scored.answers) > self.draw.top_hits(theirs.answers),
        });
        Measured {
            over_holder: best.map(|best| self.gain(scored, best)),
            over_base: Some(self.gain(scored, base)),
            gap_flag: self
                .draw
                .gap_check(scored.answers, base.answers)
                .and_then(|check| check.flag),
            over_parents: self.over_parents(entry, scored, Some(base)),
            over_near: over_near.collect(),
            ..scored.measured.clone()
        }
    }

    /// The earlier entries of this draw that are linked to the entry, or whose answers are its own.
    fn twins(&self, entry: &Entry, scored: &Scored, base: Option<&Scored>) -> Vec<EntryId> {
        let rules = self.rules.copies;
        let [own, base] = [Some(scored), base].map(|model| Some(Logits::of_draw(model?.answers)));
        let is_twin = |other: &&Entry| {
            let theirs = self
                .answers
                .get(&other.commitment.model)
                .map(Logits::of_draw);
            let both = theirs.as_ref().zip(own.as_ref());
            let agreement =
                both.and_then(|(theirs, own)| Agreement::of(base.as_ref(), theirs, own));
            agreement.is_some_and(|agreement| match may_share_undeclared_start(entry, other) {
                true => agreement.without_start(rules).is_of_twins(rules),
                false => agreement.is_of_twins(rules),
            })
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
            .filter(|other| entry.copies.linked.contains(&other.id) || is_twin(other))
            .map(|twin| twin.id)
            .collect()
    }

    /// Against each parent that answered this draw, and each twin that it shows.
    fn over_parents(
        &self,
        entry: &Entry,
        scored: &Scored,
        base: Option<&Scored>,
    ) -> Vec<OverParent> {
        let twins = CopyFindings {
            parents: self.twins(entry, scored, base),
            ..CopyFindings::default()
        };
        let parents = entry.copies.with(&twins).parents;
        let parents = parents.iter().filter_map(|id| self.of_entry(id));
        let over = |(parent, theirs): (&Entry, Scored)| OverParent {
            parent: parent.id,
            gain: self.gain(scored, &theirs),
            competence: self.draw.competence_gain(scored.answers, theirs.answers),
        };
        parents.map(over).collect()
    }

    /// The gain is net of both penalties; its standard error is that of the raw scores.
    fn gain(&self, ours: &Scored, theirs: &Scored) -> Gain {
        let Gain { gain, se } = self.draw.gain(ours.answers, theirs.answers);
        Gain {
            gain: gain - ours.penalty + theirs.penalty,
            se,
        }
    }

    fn of_entry(&self, id: &EntryId) -> Option<(&Entry, Scored<'_>)> {
        let entry = self.state.entries.get(id)?;
        Some((entry, self.score_of(&entry.commitment.model, Some(entry))?))
    }

    /// v4's gap penalty follows from all of an entry's draws so far.
    fn score_of(&self, model: &ModelRef, entry: Option<&Entry>) -> Option<Scored<'_>> {
        let answers = self.answers.get(model)?;
        let mut score = self.draw.score(answers);
        let v4_gap = self.draw.v4_gap(answers);
        let earlier = entry.into_iter().flat_map(|entry| &entry.results);
        let earlier = earlier.filter(|result| result.kind != DrawKind::Screening);
        let gaps = |gap| {
            earlier
                .filter_map(|result| result.measured.v4_gap)
                .chain([gap])
                .collect::<Vec<_>>()
        };
        let penalty = v4_gap.map_or(0.0, |gap| v4_penalty(&gaps(gap), self.rules.score));
        score.total -= penalty;
        score.non_procedural = score.non_procedural.map(|points| points - penalty);
        Some(Scored {
            answers,
            measured: Measured {
                v4_gap,
                ..Measured::score_only(score)
            },
            penalty,
        })
    }
}
