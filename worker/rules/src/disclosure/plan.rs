//! What the log says that a disclosure must hold. Its maker and its checker both go by this.

use sealed_pools::disclosure::{Lottery, MarkedDraw, Stake};

use crate::common::ModelRef;
use crate::model::{DrawKind, DrawNumber, DrawResult, Entry, EntryId, Seal};
use crate::rulebook::{Rulebook, Rules};
use crate::state::State;

pub struct Plan<'a> {
    pub entry: &'a Entry,
    pub draws: Vec<PlannedDraw<'a>>,
}

pub struct PlannedDraw<'a> {
    pub result: &'a DrawResult,
    pub seal: &'a Seal,
    pub rules: &'a Rules,
    /// The entry's, and each that one of its figures rests on.
    pub runs: Vec<PlannedRun<'a>>,
}

pub struct PlannedRun<'a> {
    pub model: &'a ModelRef,
    /// Of the files that were admitted.
    pub digest: &'a str,
    /// Its own result on the draw, if it is an entry's and has one.
    pub result: Option<&'a DrawResult>,
}

fn result_on(entry: &Entry, draw: DrawNumber) -> Option<&DrawResult> {
    let mut results = entry.results.iter().chain(&entry.voided);
    results.find(|result| result.draw == draw)
}

impl<'a> Plan<'a> {
    /// `None` unless the entry has a result on each of these draws, and each is sealed.
    pub fn of(
        state: &'a State,
        rulebook: &'a Rulebook,
        entry: EntryId,
        draws: &[DrawNumber],
    ) -> Option<Self> {
        let entry = state.model.entries.get(&entry)?;
        let planned = |&draw: &DrawNumber| {
            let result = result_on(entry, draw)?;
            let sealed = state.model.sealed_draws.get(&draw)?;
            let mut runs = runs_behind(state, entry, result);
            runs.retain(|run| sealed.seal.roots.contains_key(run.model));
            Some(PlannedDraw {
                result,
                seal: &sealed.seal,
                rules: rulebook.for_draw(result.kind, sealed.opened),
                runs,
            })
        };
        Some(Self {
            entry,
            draws: draws.iter().map(planned).collect::<Option<_>>()?,
        })
    }

    /// For each draw, the places of the items to open. `marks` has one for each draw.
    pub fn choose(&self, marks: &[&MarkedDraw], block_hash: &str) -> Vec<Vec<usize>> {
        let stakes = self.draws.iter().zip(marks).map(|(draw, marked)| Stake {
            marked,
            evaluation: draw.rules.evaluation,
            rules: &draw.rules.score,
            entry: 0,
            bar: draw.best_rival().or((draw.runs.len() > 1).then_some(1)),
        });
        let count = self
            .draws
            .last()
            .map_or(0, |draw| draw.rules.disclosure.items);
        Lottery::new(&stakes.collect::<Vec<_>>()).choose(block_hash, count)
    }
}

impl PlannedDraw<'_> {
    pub fn place_of(&self, model: &ModelRef) -> Option<usize> {
        self.runs.iter().position(|run| run.model == model)
    }

    /// The run of the best holder, or in a slot that of the best other member.
    pub(super) fn best_rival(&self) -> Option<usize> {
        let is_round = matches!(self.result.kind, DrawKind::SlotRound { .. });
        let totals = (self.runs.iter().enumerate().skip(1)).filter_map(|(place, run)| {
            let measured = &run.result?.measured;
            (is_round || measured.over_base.is_none()).then_some((place, measured.score.total))
        });
        let best = totals.max_by(|(_, one), (_, other)| one.total_cmp(other));
        best.map(|(place, _)| place)
    }
}

/// Its own, then its base's, and then those of other entries. No model is listed twice.
fn runs_behind<'a>(state: &'a State, entry: &'a Entry, result: &DrawResult) -> Vec<PlannedRun<'a>> {
    let entries = &state.model.entries;
    let of_entry = |entry: &'a Entry| {
        Some(PlannedRun {
            model: &entry.commitment.model,
            digest: &entry.package.as_ref()?.digest,
            result: result_on(entry, result.draw),
        })
    };
    let is_round = matches!(result.kind, DrawKind::SlotRound { .. });
    let members = (entries.values().filter(|_| is_round))
        .filter(|other| result_on(other, result.draw).is_some());
    let parents = result.measured.over_parents.iter().map(|over| &over.parent);
    let bars = result.holders.iter().chain(parents);
    let others = bars.filter_map(|id| entries.get(id)).chain(members);
    let base = entry.package.as_ref().filter(|_| !is_round);
    let base = base.map(|package| PlannedRun {
        model: &package.base,
        digest: &package.base_digest,
        result: None,
    });
    let mut runs = Vec::<PlannedRun>::new();
    for run in (of_entry(entry).into_iter().chain(base)).chain(others.filter_map(of_entry)) {
        match runs.iter_mut().find(|known| known.model == run.model) {
            Some(known) => known.result = known.result.or(run.result),
            None => runs.push(run),
        }
    }
    runs
}
