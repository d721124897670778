//! What each miner has lost through the wrong result that a correction has undone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_api::order_log_line;
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Correction, Order, Subject};
use reax_rules::{Competition, Event, Hotkey, Metagraph, State, model};
use reax_store::{LogEntry, SharePeriod, StoreError};
use serde::Serialize;

use super::context::OwnerContext;
use super::what_if::{due_shares, follow_chain};
use crate::config::Config;

/// The shares that were due are worked out at this many times, and at each change of those that were paid.
const STEPS: i32 = 500;
const DAY_S: f64 = 86_400.0;

#[derive(Serialize)]
pub struct CorrectionLosses {
    pub at: Timestamp,
    pub correction: String,
    /// From when the wrong result stood.
    pub from: Timestamp,
    /// `None` while its slot waits to be decided again.
    pub until: Option<Timestamp>,
    /// Whether the history of shares has a gap in that time, which the rules have filled.
    pub is_estimated: bool,
    pub losses: Vec<Loss>,
}

#[derive(Serialize)]
pub struct Loss {
    pub uid: u16,
    pub hotkey: Hotkey,
    /// In days of the whole of the miners' emission.
    pub emission_days: f64,
}

/// A correction whose effect is not known yet.
struct Pending {
    place: usize,
    correction: Correction,
    before: State,
}

/// Oldest first.
pub fn correction_losses(context: &OwnerContext) -> anyhow::Result<Vec<CorrectionLosses>> {
    let history = context.store().share_history()?;
    let orders = context.state.review_queue.orders.iter();
    let corrected: BTreeSet<_> = orders
        .filter_map(|(_, order)| correction_in(order)?.subject())
        .collect();
    let mut stages = BTreeMap::<Subject, (String, Timestamp)>::new();
    let mut state = State::default();
    let mut chain = Metagraph::default();
    let mut pending = Vec::new();
    let mut all = Vec::new();
    context.store().read_log(0, |line| {
        let LogEntry { at, record, .. } = LogEntry::<Record>::of_line(line)?;
        follow_chain(&mut chain, &record);
        for (at, event) in record.events(at) {
            if let Event::Ordered(order) = &event
                && let Some(correction) = correction_in(order)
            {
                let from = match correction {
                    Correction::Redecide { slot, .. } => slot,
                    _ => (correction
                        .subject()
                        .and_then(|subject| stages.get(&subject)))
                    .map_or(at, |(_, since)| *since),
                };
                pending.push(Pending {
                    place: all.len(),
                    correction,
                    before: state.clone(),
                });
                let correction = order_log_line(&state, order);
                all.push(CorrectionLosses {
                    at,
                    correction,
                    from,
                    until: None,
                    is_estimated: false,
                    losses: Vec::new(),
                });
            }
            state.apply(at, &event);
        }
        for &subject in &corrected {
            let stage = stage_of(&state, subject);
            if stages
                .get(&subject)
                .is_none_or(|(known, _)| *known != stage)
            {
                stages.insert(subject, (stage, at));
            }
        }
        for settled in pending.extract_if(.., |one| !awaits_slot(&state, one.correction)) {
            let comparison = Comparison {
                config: &context.config,
                before: &settled.before,
                after: &state,
                chain: &chain,
                history: &history,
            };
            comparison.measure(&mut all[settled.place], at);
        }
        Ok::<_, StoreError>(())
    })?;
    Ok(all)
}

fn correction_in(order: &Order) -> Option<Correction> {
    match order.act {
        Act::Correct(correction) => Some(correction),
        _ => None,
    }
}

fn stage_of(state: &State, subject: Subject) -> String {
    match subject {
        Subject::Model(id) => format!(
            "{:?}",
            state.model.entries.get(&id).map(|entry| &entry.stage)
        ),
        Subject::Engine(id) => format!(
            "{:?}",
            state.engine.entries.get(&id).map(|entry| &entry.stage)
        ),
    }
}

fn awaits_slot(state: &State, correction: Correction) -> bool {
    match correction {
        Correction::Redecide {
            track: Competition::Generalist,
            slot,
            ..
        } => {
            (state.model.all_active()).any(|entry| entry.stage == model::Stage::Confirmed { slot })
        }
        Correction::Redecide { slot, .. } => {
            state.engine.confirmed().is_some_and(|(_, own)| own == slot)
        }
        _ => false,
    }
}

struct Comparison<'a> {
    config: &'a Config,
    before: &'a State,
    after: &'a State,
    chain: &'a Metagraph,
    history: &'a [SharePeriod],
}

impl Comparison<'_> {
    /// A loss is what was due after the correction, less what was paid. It is no more than the correction adds,
    /// so that a wait for an approval does not count.
    fn measure(&self, report: &mut CorrectionLosses, until: Timestamp) {
        let from = report.from.min(until);
        let step = until.duration_since(from) / STEPS;
        let steps = (0..STEPS).map(|count| from + step * count);
        let changes = self
            .history
            .iter()
            .map(|period| period.since)
            .filter(|since| (from..until).contains(since));
        let times = Vec::from_iter(BTreeSet::from_iter(steps.chain(changes).chain([until])));
        let mut lost = BTreeMap::<_, f64>::new();
        for &[start, end] in times.array_windows() {
            let span = end.duration_since(start);
            let middle = start + span / 2;
            let rules = self.config.rulebook.at(middle);
            let [before, after] = [self.before, self.after]
                .map(|state| due_shares(self.config, state, self.chain, rules, middle));
            for (miner, due) in after {
                let added = due - before.get(&miner).unwrap_or(&0.0);
                if added <= 0.0 {
                    continue;
                }
                let paid = self.paid(&miner.1, middle);
                report.is_estimated |= paid.is_none();
                let loss = paid.map_or(added, |paid| (due - paid).clamp(0.0, added));
                *lost.entry(miner).or_default() += loss * span.as_secs_f64() / DAY_S;
            }
        }
        lost.retain(|_, days| *days > 0.0);
        report.until = Some(until);
        report.losses = (lost.into_iter())
            .map(|((uid, hotkey), emission_days)| Loss {
                uid,
                hotkey,
                emission_days,
            })
            .collect();
    }

    fn paid(&self, hotkey: &Hotkey, at: Timestamp) -> Option<f64> {
        let begun = self.history.partition_point(|period| period.since <= at);
        let shares = self.history[..begun].last()?.shares.as_ref()?;
        Some(
            shares
                .iter()
                .filter(|share| share.hotkey == *hotkey)
                .map(|share| share.amount)
                .sum(),
        )
    }
}
