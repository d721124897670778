//! Folds an event into the state. It reads no rules.

use jiff::Timestamp;

use super::draw::{DrawKind, OpenDraw};
use super::entry::{Departure, Entry, Stage};
use super::event::Event;
use super::ids::EntryId;
use super::state::{BUDGET_WINDOW_S, PACE_WINDOW_S, State, Title};
use crate::common::{Code, Fault, after};

// Version 0.1 wrote no codes, so its rejections are told apart by these words. Never reword them.
const UNCODED_STRUCK_OUT: &str = "the model could not be run";
const UNCODED_NO_WEIGHTS: &str = "no safetensors weights listed";
const UNCODED_OTHER_REVISION: &str = "hub revision does not match the committed revision";
const UNCODED_SAME_AS_BASE: &str = "weights are identical to the declared base model";
const UNCODED_LOSSES_TO_LINKS: [&str; 2] = ["it is derived, and", "it is near a title holder, and"];

/// Whether an entry is not better because of a parent's or a near holder's bar.
fn is_loss_to_link(code: Option<Code>, reason: &str) -> bool {
    match code {
        Some(Code::GainOverParent | Code::CompetenceOverParent) => true,
        Some(Code::GainOverNearHolder | Code::HitsOverNearHolder) => true,
        Some(_) => false,
        None => (UNCODED_LOSSES_TO_LINKS.iter()).any(|start| reason.starts_with(start)),
    }
}

/// The code of a rejection that was stored without one, if a rule needs it.
fn code_of_uncoded(reason: &str) -> Option<Code> {
    if reason.starts_with(UNCODED_STRUCK_OUT) {
        return Some(Code::StruckOut);
    }
    let phrases = [
        (UNCODED_NO_WEIGHTS, Code::NoWeights),
        (UNCODED_SAME_AS_BASE, Code::SameAsBase),
        (UNCODED_OTHER_REVISION, Code::OtherRevision),
    ];
    let found = phrases
        .into_iter()
        .find(|(phrase, _)| reason.contains(phrase));
    found.map(|(_, code)| code)
}

impl State {
    /// Folds in an event that happened at `at`.
    pub(crate) fn apply(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::Committed {
                entry,
                commitment,
                made,
                immune_until,
                seen_block,
            } => {
                let new = Entry::new(*entry, commitment.clone(), *made, at);
                self.index.add(&new);
                self.entries.insert(
                    *entry,
                    Entry {
                        immune_until: *immune_until,
                        seen_block: *seen_block,
                        ..new
                    },
                );
            }
            Event::Inherited { entry, inherited } => {
                self.update(*entry, |entry| {
                    entry.inherited = Some(inherited.clone().into())
                });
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
            Event::Withdrawn {
                entry,
                how,
                may_return,
            } => {
                if *may_return {
                    self.remember_before_end(*entry);
                }
                self.update(*entry, |entry| {
                    let has_passed = entry.stage.is_open() && entry.passed.is_some();
                    let keeps = *how == Departure::Pruned && has_passed && entry.hold.is_none();
                    entry.pruned_after_pass = keeps.then_some(at);
                });
                self.enter(*entry, Stage::Withdrawn);
            }
            Event::Rewritten { entry, block } => {
                self.update(*entry, |entry| entry.written_block = *block)
            }
            Event::RejectedSeen {
                entry,
                is_committed,
            } => self.set_rejected_on_chain(*entry, *is_committed),
            Event::Reinstated { entry } => self.reinstate(*entry),
            Event::NotAModel { entry } => self.update(*entry, |entry| entry.not_a_model = true),
            Event::Admitted { entry, package } => self.update(*entry, |entry| {
                entry.package = Some(package.clone());
                entry.wait = None;
                entry.is_set_aside = false;
                entry.not_a_model = false;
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
            Event::CopiesChecked { entry, copies } => {
                // That evidence has not met a new parent's bar.
                if self.entries.get(entry).map(|old| &old.copies.parents) != Some(&copies.parents) {
                    self.kept_attempts.remove(entry);
                }
                self.update(*entry, |e| e.copies = copies.clone())
            }
            Event::Rechecked {
                entry,
                nearest_base,
                copies,
            } => self.update(*entry, |entry| {
                entry.set_nearest_base(nearest_base);
                entry.copies = copies.clone();
            }),
            Event::Copied { entry, of, reason } => {
                self.update(*entry, |entry| {
                    entry.copy_of = Some(*of);
                    entry.pruned_after_pass = None;
                });
                self.reject(*entry, reason);
            }
            Event::Held { entry, hold } => self.update(*entry, |entry| {
                entry.add_hold(hold.clone());
                entry.wait = None;
            }),
            Event::Cleared { entry } => self.update(*entry, |entry| {
                entry.hold = entry.next_hold.take();
                entry.is_review_overdue = false;
                entry.runs.retain(|run| *run != Some(Fault::Unknown));
            }),
            Event::Delayed { entry, wait, .. } => {
                self.update(*entry, |entry| entry.delay(wait, at))
            }
            Event::AnswersSealed { draw, sealed } => {
                self.sealed_draws.insert(*draw, sealed.clone());
            }
            Event::SetAside { entry } => self.update(*entry, |entry| entry.is_set_aside = true),
            Event::RunFailed { entry, fault } => self.update(*entry, |e| e.runs.push(Some(*fault))),
            Event::Scored { entry, result } => self.update(*entry, |entry| {
                entry.results.push(result.clone());
                entry.runs.push(None);
                entry.is_set_aside = false;
                entry.wait = None;
            }),
            Event::Restarted { entry } => self.restart(*entry, at),
            Event::HoldersChanged { entry } => {
                self.keep_attempt(*entry);
                self.restart(*entry, at);
            }
            Event::SlotMissed { entry, slot } => self.miss_slot(*entry, *slot),
            Event::AttemptRestored { entry } => self.restore_attempt(*entry),
            Event::CloseCall { entry } => self.enter(*entry, Stage::CloseCall),
            Event::Passed {
                entry,
                confirm_after,
            } => {
                self.update(*entry, |entry| {
                    entry.passed = Some(at);
                    entry.slot = None;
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
            Event::NotBetter {
                entry,
                reason,
                code,
            } => {
                let lost_to_link = is_loss_to_link(*code, reason);
                self.update(*entry, |entry| entry.lost_to_link = lost_to_link);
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
                let code = code.or_else(|| code_of_uncoded(reason));
                self.update(*entry, |entry| entry.rejected_for = code);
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

            Event::Voided { entry, draw } => {
                self.kept_attempts.remove(entry);
                self.update(*entry, |entry| entry.void(*draw));
            }
            Event::Requeued { entry } => self.update(*entry, |entry| {
                // An exact copy has had no other copy check, so it is admitted again.
                entry.package.take_if(|_| entry.copy_of.is_some());
                entry.copy_of = None;
                entry.over_limit = false;
                entry.not_a_model = false;
                entry.runs.clear();
            }),
            Event::StrikeLifted { entry } => self.update(*entry, |entry| {
                let latest = entry
                    .runs
                    .iter()
                    .rposition(|run| *run == Some(Fault::Miner));
                if let Some(place) = latest {
                    entry.runs.remove(place);
                }
            }),
            Event::SlotReopened { slot } => {
                let results = self.entries.values().flat_map(|entry| &entry.results);
                let rounds =
                    results.filter(|result| result.kind == DrawKind::SlotRound { slot: *slot });
                self.undone_rounds.extend(rounds.map(|result| result.draw));
                self.reopen(*slot, at)
            }
        }
    }

    pub(super) fn apply_all(&mut self, at: Timestamp, events: &[Event]) {
        for event in events {
            self.apply(at, event);
        }
    }

    /// A version that was to start after `at` is replaced.
    pub(crate) fn activate_pool(&mut self, at: Timestamp, version: &str, starts: Timestamp) {
        self.pool_versions.retain(|(earlier, _)| *earlier <= at);
        self.pool_versions.push((starts, version.into()));
    }

    fn restart(&mut self, id: EntryId, at: Timestamp) {
        self.ended.remove(&id);
        self.update(id, |entry| {
            entry.dropped_results = entry.results.len();
            entry.passed = None;
            entry.slot = None;
            entry.restarted = Some(at);
        });
        self.enter(id, Stage::Queued);
    }

    /// The successor gets the first stage, and with it the strikes and the bars.
    fn carry_over(&mut self, from: EntryId, to: EntryId) {
        self.ended.remove(&from);
        self.update(from, |old| old.pruned_after_pass = None);
        let Some(old) = self.entries.get(&from).cloned() else {
            return;
        };
        let first_stage = old
            .evidence()
            .filter(|result| matches!(result.kind, DrawKind::First | DrawKind::CloseCall));
        let results = first_stage.cloned().collect();
        self.update(to, |new| {
            new.results = results;
            new.passed = old.passed;
            new.runs = old.runs;
            new.copies = old.copies;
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
            for &id in &beaten.holders {
                self.enter(id, Stage::FormerChampion);
            }
            self.former_titles.push(Title {
                dethroned: Some(crowned),
                lost_slot: Some(slot),
                ..beaten
            });
        }
        for &id in holders {
            self.enter(id, Stage::Champion);
        }
        let members = holders.to_vec();
        let holders = holders.to_vec();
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
        self.kept_attempts
            .retain(|_, kept| kept.stage == Stage::Confirmed { slot });
        // A first stage against the beaten holders is worth nothing to a successor either.
        let pruned: Vec<_> = self.pruned_after_pass().map(|entry| entry.id).collect();
        for id in pruned {
            self.update(id, |entry| entry.pruned_after_pass = None);
        }
    }

    fn reopen(&mut self, slot: Timestamp, at: Timestamp) {
        self.title.take_if(|title| title.slot == slot);
        self.crownings.pop_if(|(crowned, _)| *crowned == slot);
        for ended in self.ended.values_mut() {
            if ended.title.take_if(|title| title.slot == slot).is_some() {
                ended.stage = Stage::Confirmed { slot };
            }
        }
        if let Some(beaten) = self
            .former_titles
            .pop_if(|title| title.lost_slot == Some(slot))
        {
            for &id in &beaten.holders {
                self.enter(id, Stage::Champion);
            }
            let title = Title {
                dethroned: None,
                lost_slot: None,
                ..beaten
            };
            self.title = Some(title).filter(|title| !title.holders.is_empty());
        }
        self.latest_slot = Some((slot, Vec::new()));
        self.reopened = Some((slot, at));
    }

    /// It loses a former place too.
    fn reject(&mut self, id: EntryId, reason: &str) {
        let was_present = self.remember_before_end(id);
        let is_committed = was_present || self.rejected_on_chain.contains(&id);
        self.enter(
            id,
            Stage::Rejected {
                reason: reason.into(),
            },
        );
        self.set_rejected_on_chain(id, is_committed);
        self.update(id, |entry| entry.pruned_after_pass = None);
        for title in &mut self.former_titles {
            title.holders.retain(|&holder| holder != id);
        }
    }

    /// Moves an entry to `stage`. A holder that moves gives up its part of the title.
    pub(super) fn enter(&mut self, id: EntryId, stage: Stage) {
        self.update(id, |entry| {
            entry.stage = stage;
            entry.rejected_for = None;
            entry.is_set_aside = false;
            entry.wait = None;
        });
        self.rejected_on_chain.remove(&id);
        if let Some(title) = &mut self.title {
            title.holders.retain(|&holder| holder != id);
        }
        self.title.take_if(|title| title.holders.is_empty());
    }

    pub(super) fn update(&mut self, id: EntryId, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.get_mut(&id) {
            change(entry);
            self.index.refresh(entry);
        }
    }
}
