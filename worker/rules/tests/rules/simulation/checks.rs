//! What must hold, checked before each event is applied.

use std::collections::{BTreeMap, HashSet};

use jiff::SignedDuration;
use reax_rules::model::{Departure, DrawKind, DrawNumber, EntryId};
use reax_rules::shares::{Payroll, Reason};
use reax_rules::*;

use super::{Simulation, minutes};
use crate::pay::{award, model_award, signed, typical};

/// While the worker is up and its host sound. The engine queue is never empty.
const LONGEST_MODEL_WAIT_H: f64 = 6.0;
const LONGEST_ENGINE_PAUSE_H: f64 = 8.0;
/// The batch under way and two more, as five wait and a batch takes four. With the champion, the
/// challengers and the confirmations, a batch has up to 11 sessions of 3 hours.
const LONGEST_ENGINE_WAIT_H: f64 = 3.0 * 11.0 * 3.0;

#[derive(Default)]
pub struct Seen {
    counts: BTreeMap<&'static str, usize>,
    longest_h: BTreeMap<&'static str, f64>,
    /// The uptime at which each honest entry that has no result yet was committed.
    models_since: BTreeMap<EntryId, SignedDuration>,
    engines_since: BTreeMap<engine::EntryId, SignedDuration>,
    last_engine_run: SignedDuration,
    /// The draws that were played while the clock was a year ahead.
    pub drawn_ahead: Vec<DrawNumber>,
}

impl Seen {
    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn waited(&mut self, what: &'static str, span: SignedDuration) {
        let longest = self.longest_h.entry(what).or_default();
        *longest = longest.max(span.as_secs_f64() / 3600.0);
    }
}

impl Simulation<'_> {
    pub(super) fn check(&mut self, event: &Event) {
        let is_honest = |model: &ModelRef| self.miners.models[model].flaw.is_none();
        match event {
            Event::Model(model::Event::Committed {
                entry, commitment, ..
            }) if is_honest(&commitment.model) => {
                self.seen.models_since.insert(*entry, self.uptime);
            }
            Event::Model(model::Event::Scored { entry, .. })
            | Event::Model(model::Event::CarriedOver { entry, .. })
            | Event::Model(model::Event::OverLimit { entry, .. })
            | Event::Model(model::Event::Withdrawn { entry, .. }) => {
                if let Some(since) = self.seen.models_since.remove(entry) {
                    self.seen.waited("model", self.uptime - since);
                }
            }
            Event::Model(model::Event::RunFailed { entry, .. })
            | Event::Model(model::Event::Held { entry, .. })
            | Event::Model(model::Event::Rejected { entry, .. }) => {
                let model = &self.state.model.entries[entry].commitment.model;
                assert!(
                    !is_honest(model),
                    "a miner is charged for a host fault: {event:?}"
                );
            }
            Event::Model(model::Event::Crowned { holders, .. }) => {
                holders.iter().for_each(|id| self.check_confirmed(id))
            }
            Event::Engine(event) => self.check_engine(event),
            _ => {}
        }
        self.seen.count(match event {
            Event::Model(model::Event::Crowned { .. }) => "crowning",
            Event::Model(model::Event::RoundPlayed { .. }) => "slot round",
            Event::Model(model::Event::CloseCall { .. }) => "close call",
            Event::Model(model::Event::CarriedOver { .. }) => "carry-over",
            Event::Model(model::Event::OverLimit { .. }) => "over a limit",
            Event::Model(model::Event::Withdrawn {
                how: Departure::Pruned,
                ..
            }) => "prune",
            Event::Model(model::Event::RunFailed { .. }) => "miner's failure",
            Event::Engine(engine::Event::Crowned { .. }) => "engine crowning",
            _ => "other event",
        });
    }

    fn check_confirmed(&self, id: &EntryId) {
        let draws: Vec<_> = self.state.model.entries[id].evidence().collect();
        let [first, .., last] = draws[..] else {
            panic!("{id:?} is crowned on one draw")
        };
        assert_eq!(last.kind, DrawKind::Confirmation);
        // A wrong clock may hasten the confirmation, but never the crowning.
        let is_hastened = self.seen.drawn_ahead.contains(&last.draw);
        let waited = if is_hastened { self.now() } else { last.at };
        assert!(waited.duration_since(first.at) >= minutes(12 * 60));
        assert!(
            self.state
                .model
                .holders()
                .iter()
                .all(|holder| last.holders.contains(holder))
        );
        let same_holders = draws.iter().filter(|draw| draw.holders == last.holders);
        let gains: Vec<_> = same_holders
            .filter_map(|result| result.measured.over_holder)
            .collect();
        let sum: f64 = gains.iter().map(|over| over.gain).sum();
        assert!(
            sum >= 2.75
                * gains
                    .iter()
                    .map(|over| over.se * over.se)
                    .sum::<f64>()
                    .sqrt()
        );

        let items: Vec<_> = draws
            .iter()
            .flat_map(|result| &self.items[&result.draw])
            .collect();
        assert_eq!(
            items.iter().collect::<HashSet<_>>().len(),
            items.len(),
            "an item came twice"
        );
    }

    fn check_engine(&mut self, event: &engine::Event) {
        use engine::Event::*;
        let entries = &self.state.engine.entries;
        let is_honest = |id| self.miners.engines[entries[id].digest()].flaw.is_none();
        match event {
            Reviewed { entry } if is_honest(entry) => {
                self.seen.engines_since.insert(*entry, self.uptime);
            }
            SessionClosed { entry, .. } => {
                if let Some(since) = self.seen.engines_since.remove(entry) {
                    self.seen.waited("engine", self.uptime - since);
                }
            }
            Failed { entry, .. } | Held { entry } => assert!(!is_honest(entry), "{event:?}"),
            // A champion close to the least gain may fall under it twice.
            Invalid { entry, reason, .. } => assert!(!is_honest(entry) || reason.contains("gain")),
            Crowned {
                entry, score, slot, ..
            } => {
                let sessions = &entries[entry].measurements;
                assert!(sessions.len() >= 2 && sessions.iter().all(|session| session.is_valid()));
                let held = self
                    .state
                    .engine
                    .champion()
                    .and_then(|(_, champion)| champion.held_score());
                assert!(*score >= held.unwrap_or(1.0) * 1.03 && *slot <= self.now());
                assert!(
                    ["Tue 14:30", "Fri 14:30"].contains(&&*slot.strftime("%a %H:%M").to_string())
                );
            }
            _ => {}
        }
    }

    pub(super) fn check_engines_turn(&mut self) {
        self.seen
            .waited("engine pause", self.uptime - self.seen.last_engine_run);
        self.seen.last_engine_run = self.uptime;
    }

    pub(super) fn show(&mut self, draw: DrawNumber) {
        for item in &self.items[&draw] {
            let times = self.shown.entry(item.clone()).or_default();
            *times += 1;
            assert!(*times <= 12, "an item is past its use limit");
        }
    }

    /// With approvals for the even UIDs, and with a typical weight under and over the caps.
    pub(super) fn check_shares(&mut self) {
        let state = &self.state;
        let chain = &self.miners.chain;
        let now = self.now();
        let crowned = state
            .model
            .title
            .iter()
            .chain(&state.model.former_titles)
            .flat_map(|title| &title.holders);
        let models = crowned
            .map(|id| &state.model.entries[id].commitment)
            .filter(|commitment| commitment.uid % 2 == 0);
        let engines = state
            .engine
            .reigns
            .iter()
            .map(|reign| &state.engine.entries[&reign.entry].commitment);
        let engines = engines
            .filter(|commitment| commitment.uid % 2 == 0)
            .map(|commitment| {
                award(
                    &commitment.track,
                    &commitment.hotkey,
                    format!("sha256:{}", commitment.image.digest.as_str()),
                )
            });
        let approvals = &signed(models.map(model_award).chain(engines));
        let rules = self.rulebook.at(now);
        for inference in [0.002, 0.5].map(typical) {
            let shares = Payroll {
                state,
                chain,
                approvals,
                inference: &inference,
                rules,
                now,
            }
            .shares();
            let of = |track| {
                shares
                    .paid
                    .iter()
                    .filter(move |share| share.track == track)
                    .map(|share| share.amount)
            };
            let [models, engines] =
                [Competition::Generalist, Competition::Engine].map(|track| of(track).sum::<f64>());
            assert!(models < 0.3 + 1e-12 && engines < 0.2 + 1e-12);
            assert!((models + engines + shares.inference - 1.0).abs() < 1e-12);
            let needs_approval = |reason| {
                matches!(
                    reason,
                    Reason::Champion | Reason::FormerChampion { .. } | Reason::KeepShare
                )
            };
            assert!(
                shares
                    .paid
                    .iter()
                    .all(|share| share.uid % 2 == 0 || !needs_approval(share.reason))
            );
        }
    }

    pub(super) fn check_end(&mut self) {
        let still_waiting = self.seen.models_since.values().min().copied();
        self.seen
            .waited("model", self.uptime - still_waiting.unwrap_or(self.uptime));
        let engines = self
            .state
            .engine
            .committed_entries()
            .filter(|entry| entry.awaits_measurement());
        let still_waiting = engines
            .filter_map(|entry| self.seen.engines_since.get(&entry.id))
            .min()
            .copied();
        self.seen
            .waited("engine", self.uptime - still_waiting.unwrap_or(self.uptime));
        self.check_engines_turn();

        let Seen {
            counts, longest_h, ..
        } = &self.seen;
        let models = self.state.model.entries.len();
        let engines = self.state.engine.entries.len();
        println!(
            "{models} models, {engines} engines; {counts:?}; longest waits in hours {longest_h:.1?}"
        );
        assert!(longest_h["model"] < LONGEST_MODEL_WAIT_H);
        assert!(longest_h["engine"] < LONGEST_ENGINE_WAIT_H);
        assert!(longest_h["engine pause"] < LONGEST_ENGINE_PAUSE_H);
        assert!(
            self.miners.hotkeys > 500 && counts["crowning"] > 9 && counts["engine crowning"] > 4
        );
        assert_eq!(counts.len(), 23, "every kind of trouble came up");
    }
}
