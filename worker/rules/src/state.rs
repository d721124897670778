//! The competition as the events have left it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::title::Competition;
use crate::index::Index;
use crate::owner::Docket;
use crate::queue::BUDGET_WINDOW_S;
use crate::{Code, Departure, DrawKind, Entry, EntryId, Event, Fault, Group, PairSe, Stage, after};

/// Draws are numbered from 1, without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DrawNumber(pub u32);

impl DrawNumber {
    /// Stands for the draws that upstream's worker made.
    pub const UPSTREAM: Self = Self(0);
}

/// How version 0.2, which wrote no codes, began the reason of [`Code::StruckOut`]. Never reword it.
const UNCODED_STRUCK_OUT: &str = "the model could not be run";

/// How far back [`State::spent_draws`] goes.
pub const PACE_WINDOW_S: u32 = 7 * 86_400;

/// All but `engine` and `docket` is the generalist track's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Change it only through [`State::apply`].
    pub entries: BTreeMap<EntryId, Entry>,
    pub(crate) index: Index,
    pub title: Option<Title>,
    /// Dethroned champions, the most recent last.
    pub former_titles: Vec<Title>,
    /// Each slot that crowned anyone, oldest first, and whom.
    pub crownings: Vec<(Timestamp, Vec<EntryId>)>,
    pub draws_opened: u32,
    pub open_draw: Option<OpenDraw>,
    /// The latest slot at which a round was played or an entry crowned, and its rounds.
    pub latest_slot: Option<(Timestamp, Vec<Round>)>,
    /// The slot that a correction last reopened, and when.
    pub reopened: Option<(Timestamp, Timestamp)>,
    /// When each recent draw that used up items opened.
    pub spent_draws: Vec<Timestamp>,
    /// The draws that may still count against the budget: when each opened, and its model runs.
    pub recent_runs: Vec<(Timestamp, usize)>,
    /// When new entries last had a screening, and a first draw.
    pub last_cycle: BTreeMap<DrawKind, Timestamp>,
    /// Whether a draw was the last to have the GPU.
    pub is_engines_turn: bool,
    pub engine: Competition,
    pub docket: Docket,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Title {
    /// Those of a sitting title that have left are no longer here.
    pub holders: Vec<EntryId>,
    /// All who were crowned. Each holder's part stays one of this many.
    pub members: Vec<EntryId>,
    pub slot: Timestamp,
    pub crowned: Timestamp,
    pub dethroned: Option<Timestamp>,
    /// The slot at which it was dethroned.
    pub lost_slot: Option<Timestamp>,
    /// When its former-champion place ends, if it has a term.
    pub expires: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenDraw {
    pub number: DrawNumber,
    pub opened: Timestamp,
    pub group: Group,
}

/// One shared draw of a slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub draw: DrawNumber,
    pub scores: Vec<(EntryId, f64)>,
    pub pair_se: Vec<PairSe>,
}

impl State {
    pub fn holders(&self) -> &[EntryId] {
        self.title.as_ref().map_or(&[], |title| &title.holders)
    }

    /// Those of `ids` that are still open or hold the title.
    pub fn in_play<'a>(&'a self, ids: &[EntryId]) -> impl Iterator<Item = &'a Entry> {
        let entries = ids.iter().filter_map(|id| self.entries.get(id));
        entries.filter(|entry| entry.stage.is_in_play())
    }

    pub fn parents<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        entry
            .lineage
            .parents
            .iter()
            .filter_map(|id| self.entries.get(id))
    }

    pub fn next_draw(&self) -> DrawNumber {
        DrawNumber(self.draws_opened + 1)
    }

    /// The rounds that `slot` has had.
    pub fn rounds(&self, slot: Timestamp) -> &[Round] {
        match &self.latest_slot {
            Some((latest, rounds)) if *latest == slot => rounds,
            _ => &[],
        }
    }

    /// The time from which a slot's rounds may be played.
    pub(crate) fn begun(&self, slot: Timestamp) -> Timestamp {
        self.reopened
            .filter(|(reopened, _)| *reopened == slot)
            .map_or(slot, |(_, at)| at)
    }

    /// Folds in an event that happened at `at`.
    pub fn apply(&mut self, at: Timestamp, event: &Event) {
        self.docket.apply(at, event);
        match event {
            Event::Committed {
                entry,
                commitment,
                made,
                immune_until,
            } => {
                let new = Entry::new(*entry, commitment.clone(), *made, at);
                self.index.add(&new);
                self.entries.insert(
                    *entry,
                    Entry {
                        immune_until: *immune_until,
                        ..new
                    },
                );
            }
            Event::Inherited { entry, inherited } => {
                self.update(*entry, |it| it.inherited = Some(inherited.clone().into()));
            }
            Event::OverLimit { entry, reason, .. } => {
                self.update(*entry, |entry| entry.over_limit = true);
                self.enter(
                    *entry,
                    Stage::Rejected {
                        reason: reason.clone(),
                    },
                );
            }
            Event::Withdrawn { entry, how } => {
                self.update(*entry, |entry| {
                    let has_passed = entry.stage.is_open() && entry.passed.is_some();
                    let keeps = *how == Departure::Pruned && has_passed && entry.hold.is_none();
                    entry.pruned_after_pass = keeps.then_some(at);
                });
                self.enter(*entry, Stage::Withdrawn);
            }
            Event::NotAModel { entry } => self.update(*entry, |entry| entry.not_a_model = true),
            Event::Admitted { entry, package } => self.update(*entry, |entry| {
                (entry.package, entry.wait, entry.not_a_model) =
                    (Some(package.clone()), None, false);
            }),
            Event::CarriedOver {
                entry,
                from,
                confirm_after,
            } => {
                self.carry_over(*from, *entry);
                self.enter(
                    *entry,
                    Stage::PendingConfirm {
                        due: *confirm_after,
                    },
                );
            }
            Event::Traced { entry, lineage } => {
                self.update(*entry, |e| e.lineage = lineage.clone())
            }
            Event::Copied { entry, of, reason } => {
                self.update(*entry, |it| {
                    (it.copy_of, it.pruned_after_pass) = (Some(*of), None)
                });
                self.reject(*entry, reason);
            }
            Event::Held { entry, hold } => self.update(*entry, |entry| {
                entry.add_hold(hold.clone());
                entry.wait = None;
            }),
            Event::Cleared { entry } => self.update(*entry, |entry| {
                entry.hold = entry.next_hold.take();
                entry.runs.retain(|run| *run != Some(Fault::Unknown));
            }),
            Event::Delayed { entry, wait, .. } => {
                self.update(*entry, |e| e.wait = Some(wait.clone()))
            }
            Event::RunFailed { entry, fault } => self.update(*entry, |e| e.runs.push(Some(*fault))),
            Event::Scored { entry, result } => self.update(*entry, |entry| {
                entry.results.push(result.clone());
                entry.runs.push(None);
                entry.wait = None;
            }),
            Event::Restarted { entry } => {
                self.update(*entry, |entry| {
                    entry.dropped_results = entry.results.len();
                    (entry.passed, entry.slot, entry.restarted) = (None, None, Some(at));
                });
                self.enter(*entry, Stage::Queued);
            }
            Event::CloseCall { entry } => self.enter(*entry, Stage::CloseCall),
            Event::Passed {
                entry,
                confirm_after,
            } => {
                self.update(*entry, |entry| {
                    (entry.passed, entry.slot) = (Some(at), None)
                });
                self.enter(
                    *entry,
                    Stage::PendingConfirm {
                        due: *confirm_after,
                    },
                );
            }
            Event::Confirmed { entry, slot } => {
                self.update(*entry, |entry| entry.slot = Some(*slot));
                self.enter(*entry, Stage::Confirmed { slot: *slot })
            }
            Event::NotBetter { entry, reason, .. } => {
                self.enter(
                    *entry,
                    Stage::NotBetter {
                        reason: reason.clone(),
                    },
                );
            }
            Event::Rejected {
                entry,
                reason,
                code,
            } => {
                self.reject(*entry, reason);
                let struck_out = match code {
                    Some(code) => *code == Code::StruckOut,
                    None => reason.starts_with(UNCODED_STRUCK_OUT),
                };
                self.update(*entry, |entry| entry.struck_out = struck_out);
            }
            Event::DrawOpened { draw, group } => {
                self.draws_opened = draw.0;
                self.open_draw = Some(OpenDraw {
                    number: *draw,
                    opened: at,
                    group: group.clone(),
                });
            }
            Event::DrawClosed { spent, runs, .. } => self.close_draw(*spent, *runs),
            Event::RoundPlayed { slot, round } => {
                let rounds = [self.rounds(*slot), std::slice::from_ref(round)].concat();
                self.latest_slot = Some((*slot, rounds));
            }
            Event::Crowned { slot, holders } => self.crown(*slot, holders, at),
            Event::Ordered(_) => {}
            Event::Voided { entry, draw } => self.update(*entry, |entry| entry.void(*draw)),
            Event::Requeued { entry } => self.update(*entry, |entry| {
                // A copy has not been traced, and is found again if it is one.
                entry.package.take_if(|_| entry.copy_of.is_some());
                (entry.copy_of, entry.over_limit, entry.not_a_model) = (None, false, false);
                entry.runs.clear();
            }),
            Event::StrikeLifted { entry } => self.update(*entry, |entry| {
                let latest = entry
                    .runs
                    .iter()
                    .rposition(|run| *run == Some(Fault::Miner));
                latest
                    .into_iter()
                    .for_each(|place| _ = entry.runs.remove(place));
            }),
            Event::SlotReopened { slot } => self.reopen(*slot, at),
            Event::Engine(event) => {
                self.is_engines_turn &= !event.ends_gpu_turn();
                self.engine.apply(at, event);
            }
        }
    }

    /// The successor gets the first stage, and with it the strikes and the bars.
    fn carry_over(&mut self, from: EntryId, to: EntryId) {
        self.update(from, |old| old.pruned_after_pass = None);
        let Some(old) = self.entries.get(&from).cloned() else {
            return;
        };
        let first_stage = old
            .evidence()
            .filter(|result| matches!(result.kind, DrawKind::First | DrawKind::CloseCall));
        let results = first_stage.cloned().collect();
        self.update(to, |new| {
            (new.results, new.passed) = (results, old.passed);
            (new.runs, new.lineage) = (old.runs, old.lineage);
        });
    }

    fn close_draw(&mut self, spent: bool, runs: usize) {
        let Some(OpenDraw { opened, group, .. }) = self.open_draw.take() else {
            return;
        };
        if runs > 0 {
            self.recent_runs
                .retain(|(at, _)| opened < after(*at, BUDGET_WINDOW_S));
            self.recent_runs.push((opened, runs));
            self.is_engines_turn = true;
        }
        if spent {
            self.spent_draws
                .retain(|at| opened < after(*at, PACE_WINDOW_S));
            self.spent_draws.push(opened);
        }
        if spent && matches!(group.kind, DrawKind::Screening | DrawKind::First) {
            self.last_cycle.insert(group.kind, opened);
        }
    }

    fn crown(&mut self, slot: Timestamp, holders: &[EntryId], crowned: Timestamp) {
        if let Some(beaten) = self.title.take() {
            beaten
                .holders
                .iter()
                .for_each(|&id| self.enter(id, Stage::FormerChampion));
            self.former_titles.push(Title {
                dethroned: Some(crowned),
                lost_slot: Some(slot),
                ..beaten
            });
        }
        holders
            .iter()
            .for_each(|&id| self.enter(id, Stage::Champion));
        let (members, holders) = (holders.to_vec(), holders.to_vec());
        self.crownings
            .extend((!members.is_empty()).then(|| (slot, members.clone())));
        let title = Title {
            holders,
            members,
            slot,
            crowned,
            dethroned: None,
            lost_slot: None,
            expires: None,
        };
        self.title = Some(title).filter(|title| !title.holders.is_empty());
        self.latest_slot = Some((slot, self.rounds(slot).to_vec()));
        // A first stage against the beaten holders is worth nothing to a successor either.
        let pruned: Vec<_> = self.pruned_after_pass().map(|entry| entry.id).collect();
        pruned
            .into_iter()
            .for_each(|id| self.update(id, |entry| entry.pruned_after_pass = None));
    }

    fn reopen(&mut self, slot: Timestamp, at: Timestamp) {
        self.title.take_if(|title| title.slot == slot);
        self.crownings.pop_if(|(crowned, _)| *crowned == slot);
        if let Some(beaten) = self
            .former_titles
            .pop_if(|title| title.lost_slot == Some(slot))
        {
            beaten
                .holders
                .iter()
                .for_each(|&id| self.enter(id, Stage::Champion));
            let title = Title {
                dethroned: None,
                lost_slot: None,
                ..beaten
            };
            self.title = Some(title).filter(|title| !title.holders.is_empty());
        }
        (self.latest_slot, self.reopened) = (Some((slot, Vec::new())), Some((slot, at)));
    }

    /// It loses a former place too.
    fn reject(&mut self, id: EntryId, reason: &str) {
        self.enter(
            id,
            Stage::Rejected {
                reason: reason.into(),
            },
        );
        self.former_titles
            .iter_mut()
            .for_each(|title| title.holders.retain(|&it| it != id));
    }

    /// Moves an entry to `stage`. A holder that moves gives up its part of the title.
    fn enter(&mut self, id: EntryId, stage: Stage) {
        self.update(id, |entry| {
            entry.stage = stage;
            entry.struck_out = false;
            entry.wait = None;
        });
        if let Some(title) = &mut self.title {
            title.holders.retain(|&holder| holder != id);
        }
        self.title.take_if(|title| title.holders.is_empty());
    }

    fn update(&mut self, id: EntryId, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.get_mut(&id) {
            change(entry);
            self.index.refresh(entry);
        }
    }
}
