//! Checks a disclosure against an audited log.

use std::collections::BTreeSet;

use sealed_pools::disclosure::{Malformed, Mismatch, StandIns};
use sealed_pools::{Answers, Item, tree};

use super::file::{DisclosedDraw, Disclosure, FORMAT, OpenedItem};
use super::plan::{Plan, PlannedDraw};
use super::scores::{self, OtherFigure};
use crate::audit::Auditor;
use crate::common::{ModelRef, SeedBlock};
use crate::model::DrawNumber;

#[derive(Debug, thiserror::Error)]
pub enum DisclosureError {
    #[error("its format is not {FORMAT}")]
    Format,
    #[error("the log has no disclosure of these draws of this entry")]
    NotLogged,
    #[error("it opens other items than the block's hash chooses")]
    OtherItems,
    #[error("the log has retired other items than it opens")]
    NotRetired,
    #[error("draw {}: {defect}", .draw.0)]
    Draw {
        draw: DrawNumber,
        defect: DrawDefect,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum DrawDefect {
    #[error("it has other runs than the entry's figures rest on")]
    Runs,
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the marks of {0} do not lead to the root in the log")]
    Root(ModelRef),
    #[error(transparent)]
    Figure(#[from] OtherFigure),
    #[error("item {0}: its row was not in the draw's pool, or is opened twice")]
    Row(usize),
    #[error("item {0}: {1}")]
    Item(usize, Mismatch),
}

/// What a sound disclosure shows.
pub struct Findings {
    pub uid: u16,
    pub model: ModelRef,
    pub draws: Vec<DrawNumber>,
    pub marked_items: usize,
    pub opened_items: usize,
    pub block: SeedBlock,
    pub block_hash: String,
    /// One for each model.
    pub runs: Vec<OpenedRun>,
}

/// The opened items that a model was asked, and its answers as the worker has them.
pub struct OpenedRun {
    pub model: ModelRef,
    pub digest: String,
    pub items: Vec<Item>,
    pub answers: Answers,
}

impl Disclosure {
    /// `auditor` has read the whole log.
    pub fn check(&self, auditor: &Auditor) -> Result<Findings, DisclosureError> {
        if self.format != FORMAT {
            return Err(DisclosureError::Format);
        }
        let state = &auditor.state;
        let draws: Vec<_> = self.draws.iter().map(|draw| draw.draw).collect();
        let logged = state.disclosure_of(self.entry, &draws);
        let plan = Plan::of(state, auditor.rulebook(), self.entry, &draws);
        let (logged, plan) = logged.zip(plan).ok_or(DisclosureError::NotLogged)?;
        let last = plan.draws.last().ok_or(DisclosureError::NotLogged)?;

        let mut runs = Vec::new();
        let mut ids = BTreeSet::new();
        for (disclosed, planned) in self.draws.iter().zip(&plan.draws) {
            let mut check = || {
                disclosed.check_roots(planned)?;
                scores::check(state, plan.entry, planned, &disclosed.marks)?;
                let items = disclosed.open(auditor)?;
                ids.extend(items.iter().map(|item| item.id.clone()));
                disclosed.add_runs(planned, &items, &mut runs);
                Ok(())
            };
            let draw = disclosed.draw;
            check().map_err(|defect| DisclosureError::Draw { draw, defect })?;
        }
        let marks: Vec<_> = self.draws.iter().map(|draw| &draw.marks).collect();
        let places =
            |draw: &DisclosedDraw| Vec::from_iter(draw.opened.iter().map(|item| item.place));
        if !self
            .draws
            .iter()
            .map(places)
            .eq(plan.choose(&marks, &logged.block_hash))
        {
            return Err(DisclosureError::OtherItems);
        } else if !ids.iter().eq(&logged.items) {
            return Err(DisclosureError::NotRetired);
        }
        Ok(Findings {
            uid: plan.entry.commitment.uid,
            model: plan.entry.commitment.model.clone(),
            draws,
            marked_items: marks.iter().map(|marks| marks.item_count()).sum(),
            opened_items: self.draws.iter().map(|draw| draw.opened.len()).sum(),
            block: last.seal.sample_block,
            block_hash: logged.block_hash.clone(),
            runs,
        })
    }
}

impl DisclosedDraw {
    pub fn check_roots(&self, planned: &PlannedDraw) -> Result<(), DrawDefect> {
        if !planned.runs.iter().map(|run| run.model).eq(&self.runs) {
            return Err(DrawDefect::Runs);
        }
        let rules = planned.rules;
        let quotas = rules.draw_of(planned.result.kind);
        (self.marks).validate(self.runs.len(), rules.evaluation, &quotas)?;
        for (run, model) in self.runs.iter().enumerate() {
            if planned.seal.roots.get(model) != Some(&self.marks.root(run)) {
                return Err(DrawDefect::Root(model.clone()));
            }
        }
        Ok(())
    }

    /// The opened items, as they were served.
    fn open(&self, auditor: &Auditor) -> Result<Vec<Item>, DrawDefect> {
        let mut rows = BTreeSet::new();
        let stand_ins = &mut StandIns::default();
        let open = |opened: &OpenedItem| {
            let place = opened.place;
            let leaf = tree::leaf(&opened.row_salt.0, &opened.row);
            let proof: Vec<_> = opened.row_proof.iter().map(|hash| hash.0).collect();
            if auditor.pool_of(self.draw) != Some(tree::root_of(leaf, &proof)) || !rows.insert(leaf)
            {
                return Err(DrawDefect::Row(place));
            }
            let item = self
                .marks
                .check(place, &opened.row, &opened.opening, stand_ins);
            item.map_err(|mismatch| DrawDefect::Item(place, mismatch))
        };
        self.opened.iter().map(open).collect()
    }

    fn add_runs(&self, planned: &PlannedDraw, items: &[Item], all: &mut Vec<OpenedRun>) {
        for (place, run) in planned.runs.iter().enumerate() {
            let answers = (self.opened.iter()).filter_map(|item| item.opening.answers.get(place));
            let mut opened = OpenedRun {
                model: run.model.clone(),
                digest: run.digest.into(),
                items: items.into(),
                answers: answers.flatten().cloned().collect(),
            };
            match all.iter_mut().find(|known| known.model == opened.model) {
                Some(known) => {
                    known.items.append(&mut opened.items);
                    known.answers.append(&mut opened.answers);
                }
                None => all.push(opened),
            }
        }
    }
}
