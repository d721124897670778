//! What each miner has lost through the wrong result that a correction has undone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use reax_api::order_log_line;
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Correction, Order, Subject};
use reax_rules::shares::Reason;
use reax_rules::{Competition, Event, Hotkey, Metagraph, State, engine, model};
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

/// One correction, while the log is read.
struct Account<'a> {
    order: &'a Order,
    correction: Correction,
    /// Its entry's, in words.
    stage: String,
    /// The loss until then is in `lost`.
    counted_to: Timestamp,
    lost: BTreeMap<(u16, Hotkey), f64>,
    /// The state that the correction has met, until it has had its effect.
    before: Option<State>,
    is_given: bool,
    report: CorrectionLosses,
}

/// What the shares of one stretch of time are worked out from.
struct Books<'a> {
    config: &'a Config,
    history: Vec<SharePeriod>,
    chain: Metagraph,
}

/// Oldest first.
pub fn correction_losses(context: &OwnerContext) -> anyhow::Result<Vec<CorrectionLosses>> {
    let recorded = context.store().state()?;
    let orders = recorded.review_queue.orders.iter();
    let mut accounts: Vec<_> = orders
        .filter_map(|(at, order)| Account::new(&recorded, *at, order))
        .collect();
    let mut books = Books {
        config: &context.config,
        history: context.store().share_history()?,
        chain: Metagraph::default(),
    };
    let mut state = State::default();
    context.store().read_log(0, |line| {
        let LogEntry { at, record, .. } = LogEntry::<Record>::of_line(line)?;
        follow_chain(&mut books.chain, &record);
        for (at, event) in record.events(at) {
            let mut to_come = accounts.iter_mut().filter(|account| !account.is_given);
            match &event {
                Event::Ordered(Order {
                    act: Act::Correct(_),
                    ..
                }) => to_come
                    .next()
                    .into_iter()
                    .for_each(|account| account.give(&state)),
                Event::Model(model::Event::Crowned { .. })
                | Event::Engine(engine::Event::Crowned { .. }) => {
                    to_come.for_each(|account| account.count_until_crowning(&books, &state, at))
                }
                _ => {}
            }
            state.apply(at, &event);
        }
        accounts
            .iter_mut()
            .for_each(|account| account.follow(&books, &state, at));
        Ok::<_, StoreError>(())
    })?;
    Ok(accounts.into_iter().map(|account| account.report).collect())
}

impl<'a> Account<'a> {
    fn new(state: &State, at: Timestamp, order: &'a Order) -> Option<Self> {
        let Act::Correct(correction) = order.act else {
            return None;
        };
        let from = match correction {
            Correction::Redecide { slot, .. } => slot,
            _ => at,
        };
        Some(Self {
            order,
            correction,
            stage: String::new(),
            counted_to: from,
            lost: BTreeMap::new(),
            before: None,
            is_given: false,
            report: CorrectionLosses {
                at,
                correction: order_log_line(state, order),
                from,
                until: None,
                is_estimated: false,
                losses: Vec::new(),
            },
        })
    }

    /// The entry that gets back what it had. One that only gets a new attempt gets its keep-alives anew.
    fn restored(&self) -> Option<Subject> {
        match self.correction {
            Correction::Reinstate(subject) | Correction::LiftStrike(subject) => Some(subject),
            Correction::Void { .. } | Correction::Requeue(_) | Correction::Redecide { .. } => None,
        }
    }

    fn give(&mut self, state: &State) {
        self.is_given = true;
        self.before = Some(state.clone());
    }

    /// After each record.
    fn follow(&mut self, books: &Books, state: &State, at: Timestamp) {
        if let Some(subject) = self.restored().filter(|_| !self.is_given) {
            let stage = stage_of(state, subject);
            if stage != self.stage {
                self.stage = stage;
                self.lost.clear();
                self.counted_to = at;
                self.report.from = at;
                self.report.is_estimated = false;
            }
        } else if let Some(before) = self
            .before
            .take_if(|_| !awaits_slot(state, self.correction))
        {
            self.count(books, [&before, state], at);
            let lost = std::mem::take(&mut self.lost)
                .into_iter()
                .filter(|(_, days)| *days > 0.0);
            self.report.losses = lost
                .map(|((uid, hotkey), emission_days)| Loss {
                    uid,
                    hotkey,
                    emission_days,
                })
                .collect();
            self.report.until = Some(at);
        }
    }

    /// A crowning changes what the entry is owed. Until then it is owed what the correction would have given it.
    fn count_until_crowning(&mut self, books: &Books, state: &State, at: Timestamp) {
        let rules = books.config.rulebook.at(at);
        if self.restored().is_some()
            && let Ok(events) = self.order.events(state, rules, at, books.chain.block)
        {
            let mut corrected = state.clone();
            events.iter().for_each(|event| corrected.apply(at, event));
            self.count(books, [state, &corrected], at);
        }
    }

    /// A loss is what was due in the corrected state, less what was paid. It is no more than the correction adds,
    /// so that a wait for an approval does not count.
    fn count(&mut self, books: &Books, states: [&State; 2], until: Timestamp) {
        let from = std::mem::replace(&mut self.counted_to, until).min(until);
        let step = until.duration_since(from) / STEPS;
        let steps = (0..STEPS).map(|count| from + step * count);
        let changes = books
            .history
            .iter()
            .map(|period| period.since)
            .filter(|since| (from..until).contains(since));
        let times = Vec::from_iter(BTreeSet::from_iter(steps.chain(changes).chain([until])));
        for &[start, end] in times.array_windows() {
            let span = end.duration_since(start);
            let middle = start + span / 2;
            let rules = books.config.rulebook.at(middle);
            let counts = |reason| reason != Reason::AwaitsFirstResult;
            let [before, after] = states
                .map(|state| due_shares(books.config, state, &books.chain, rules, middle, counts));
            for (miner, due) in after {
                let added = due - before.get(&miner).unwrap_or(&0.0);
                if added > 0.0 {
                    let paid = books.paid(&miner.1, middle);
                    self.report.is_estimated |= paid.is_none();
                    let loss = paid.map_or(added, |paid| (due - paid).clamp(0.0, added));
                    *self.lost.entry(miner).or_default() += loss * span.as_secs_f64() / DAY_S;
                }
            }
        }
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

impl Books<'_> {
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
