//! The public side of the owner's work: what awaits a decision, and each order with its reason.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use reax_rules::approval::Approvals;
use reax_rules::model::{Entry, Stall};
use reax_rules::owner::{Act, Awaiting, Correction, Matter, Order, Status, Subject, Verdict};
use reax_rules::{Competition, Rules, State, engine};
use serde::Serialize;
use utoipa::ToSchema;

use crate::facts::Facts;
use crate::time::minute;

/// Of one entry.
const MAX_ORDERS: usize = 10;

#[derive(Clone, Serialize, ToSchema)]
pub struct ReviewView {
    #[schema(value_type = String)]
    pub track: Competition,
    pub uid: u16,
    pub submission: String,
    /// `first_run`, `failures`, `flag`, `award` or `stall`.
    #[schema(value_type = String)]
    pub matter: Matter,
    /// `open`, `held`, `source_unchecked`, `unsigned` or `revoked`.
    #[schema(value_type = String)]
    pub status: Status,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// Null during a hold, and after a revocation.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub deadline: Option<Timestamp>,
    /// All of this in words, with the reason of a hold.
    pub detail: String,
}

#[derive(Serialize, ToSchema)]
pub struct OrderView {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// `clear`, `hold`, `reject`, `copy`, `derived`, `source_checked`, `revoke`, `void`, `requeue`, `reinstate`, `lift_strike`, `redecide`, `activate_pool`, `retire_items`, `disclose` or `confirm_rulebook`.
    pub order: &'static str,
    pub uid: Option<u16>,
    pub submission: Option<String>,
    /// What was ordered, in words.
    pub detail: String,
    pub reason: String,
}

/// What an entry shows of it.
#[derive(Serialize, ToSchema)]
pub struct EntryReview {
    /// Null unless it awaits the owner.
    pub review: Option<ReviewView>,
    /// The latest 10, oldest first.
    pub orders: Vec<Arc<OrderView>>,
}

pub struct Reviews {
    /// The longest waiting first.
    pub awaiting: Vec<ReviewView>,
    /// Newest first.
    pub orders: Vec<Arc<OrderView>>,
    /// Places in the two lists.
    by_subject: BTreeMap<Subject, (Option<usize>, Vec<usize>)>,
}

impl Reviews {
    pub fn of(facts: &Facts, approvals: &Approvals) -> Self {
        let state = facts.state;
        let mut by_subject = BTreeMap::<_, (_, Vec<_>)>::new();
        let rules = facts.rulebook.at(facts.now);
        let awaiting = state.awaiting(approvals, rules, facts.now);
        for (place, review) in awaiting.iter().enumerate() {
            // An entry shows what needs a ruling rather than its stall.
            let shown = &mut by_subject.entry(review.subject).or_default().0;
            if review.matter != Matter::Stall || Option::is_none(shown) {
                *shown = Some(place);
            }
        }
        let orders =
            state
                .review_queue
                .orders
                .iter()
                .rev()
                .enumerate()
                .map(|(place, (at, order))| {
                    if let Some(subject) = order.subject() {
                        by_subject.entry(subject).or_default().1.push(place);
                    }
                    Arc::new(OrderView::of(state, *at, order))
                });
        let orders = orders.collect();
        Self {
            awaiting: awaiting
                .iter()
                .map(|review| ReviewView::of(state, rules, review))
                .collect(),
            orders,
            by_subject,
        }
    }

    pub fn of_entry(&self, subject: Subject) -> EntryReview {
        let (review, orders) = self
            .by_subject
            .get(&subject)
            .map_or((None, &[][..]), |(review, orders)| (*review, orders));
        EntryReview {
            review: review.map(|place| self.awaiting[place].clone()),
            orders: orders
                .iter()
                .take(MAX_ORDERS)
                .rev()
                .map(|&place| self.orders[place].clone())
                .collect(),
        }
    }
}

/// An entry's UID, and its model or image.
pub fn identify_entry(state: &State, subject: Subject) -> (u16, String) {
    match subject {
        Subject::Model(id) => state
            .model
            .entries
            .get(&id)
            .map(|entry| (entry.commitment.uid, entry.commitment.model.to_string())),
        Subject::Engine(id) => state
            .engine
            .entries
            .get(&id)
            .map(|entry| (entry.commitment.uid, entry.commitment.image.to_string())),
    }
    .unwrap_or_default()
}

fn matter_name(matter: Option<Matter>) -> &'static str {
    match matter {
        Some(Matter::FirstRun) => "its image, before its first run",
        Some(Matter::Failures) => "its failures",
        Some(Matter::Flag) => "its flag",
        Some(Matter::Award) => "its award",
        Some(Matter::Stall) | None => "the entry",
    }
}

fn stall_detail(state: &State, subject: Subject, of_engine: Option<engine::Stall>) -> String {
    if let (Subject::Engine(id), Some(stall)) = (subject, of_engine) {
        return engine_stall_message(&state.engine.entries[&id], stall);
    }
    let mut stalls = state.model.stalls(Timestamp::MAX);
    let stall = stalls.find(|(entry, _)| Subject::Model(entry.id) == subject);
    stall.map_or_else(String::new, |(entry, stall)| stall_message(entry, stall))
}

/// What keeps the entry where it is, and what ends that.
pub(crate) fn engine_stall_message(entry: &engine::Entry, stall: engine::Stall) -> String {
    let uid = entry.commitment.uid;
    match stall {
        engine::Stall::HostFaults => format!(
            "UID {uid} cannot be fetched or measured, by the host's fault; it goes after the other entries"
        ),
        engine::Stall::Suspended => format!(
            "UID {uid} has failed or missed its latest sessions, so it is not paid until one is valid"
        ),
        engine::Stall::UnconfirmedChange => format!(
            "a change of the track would end the title of UID {uid}, so nothing is measured until the owner undoes it or runs `confirm rulebook`"
        ),
    }
}

/// Who waits for this entry, and for how long.
pub fn stall_message(entry: &Entry, stall: Stall) -> String {
    let effect = match stall {
        Stall::Holder => {
            "every challenge waits for this holder, until it runs or is no bar any more"
        }
        Stall::SetAside => "it is no bar until it runs again",
        Stall::SlotMember => "its slot waits for it, until the slot's grace is over",
    };
    format!("UID {} cannot be run, so {effect}", entry.commitment.uid)
}

impl ReviewView {
    pub fn of(
        state: &State,
        rules: &Rules,
        &Awaiting {
            subject,
            matter,
            status,
            since,
            deadline,
            stall,
        }: &Awaiting,
    ) -> Self {
        let what = matter_name(Some(matter));
        let due = deadline.map(|deadline| format!(", due by {}", minute(deadline)));
        let detail = match status {
            _ if matter == Matter::Stall => stall_detail(state, subject, stall),
            Status::Open => format!("the owner reviews {what}"),
            Status::Held => {
                let hold = state.hold_on(subject, rules);
                format!(
                    "the review of {what} is on hold: {}",
                    hold.map_or("", |order| &order.reason)
                )
            }
            Status::Revoked => {
                let revocation = state.revocation_of(subject);
                let reason = revocation.map_or("", |order| &order.reason);
                format!("its approval is revoked: {reason}")
            }
            Status::SourceUnchecked => {
                "its award is held until the owner has checked its source".into()
            }
            Status::Unsigned => "its award is cleared, and awaits the owner's signature".into(),
        } + &due.unwrap_or_default();
        let (uid, submission) = identify_entry(state, subject);
        Self {
            track: subject.track(),
            uid,
            submission,
            matter,
            status,
            since,
            deadline,
            detail,
        }
    }
}

impl OrderView {
    fn of(state: &State, at: Timestamp, order: &Order) -> Self {
        let (uid, submission) = order
            .subject()
            .map(|subject| identify_entry(state, subject))
            .unzip();
        let (code, detail) = code_and_detail(&order.act);
        Self {
            at,
            order: code,
            uid,
            submission,
            detail,
            reason: order.reason.clone(),
        }
    }
}

fn code_and_detail(act: &Act) -> (&'static str, String) {
    match act {
        Act::Rule {
            verdict: Verdict::Clear,
            matter,
            ..
        } => ("clear", format!("cleared {}", matter_name(*matter))),
        Act::Rule {
            verdict: Verdict::Hold,
            matter,
            ..
        } => ("hold", format!("held {}", matter_name(*matter))),
        Act::Rule {
            verdict: Verdict::Reject,
            ..
        } => ("reject", "rejected the entry".into()),
        Act::Rule {
            verdict: Verdict::Copy,
            ..
        } => ("copy", "rejected the entry as a copy".into()),
        Act::Rule {
            verdict: Verdict::Derived,
            ..
        } => ("derived", "decided that the entry is derived".into()),
        Act::Revoke { .. } => ("revoke", "revoked its approval".into()),
        Act::CheckSource(_) => ("source_checked", "checked its source".into()),
        Act::Correct(Correction::Void { subject, result }) => {
            let kind = if let Subject::Model(_) = subject {
                "draw"
            } else {
                "session"
            };
            ("void", format!("voided its result of {kind} {result}"))
        }
        Act::Correct(Correction::Requeue(_)) => {
            ("requeue", "sent the entry back to the queue".into())
        }
        Act::Correct(Correction::Reinstate(_)) => ("reinstate", "reinstated the entry".into()),
        Act::Disclose(disclosed) => (
            "disclose",
            format!(
                "disclosed its draws, and retired {} items",
                disclosed.items.len()
            ),
        ),
        Act::RetireItems(tags) => (
            "retire_items",
            format!("retired {} items of the pool", tags.len()),
        ),
        Act::ConfirmRulebook(_) => (
            "confirm_rulebook",
            "confirmed a change of the engine track".into(),
        ),
        Act::Correct(Correction::LiftStrike(_)) => ("lift_strike", "lifted its strike".into()),
        Act::Correct(Correction::Redecide { track, slot, .. }) => {
            let track = if *track == Competition::Engine {
                "engine"
            } else {
                "generalist"
            };
            (
                "redecide",
                format!("had the {track} slot of {} decided again", minute(*slot)),
            )
        }
        Act::ActivatePool { version, starts } => (
            "activate_pool",
            format!("activated pool version {version}, from {}", minute(*starts)),
        ),
    }
}

pub fn order_log_line(state: &State, order: &Order) -> String {
    let about = order
        .subject()
        .map(|subject| format!("UID {}: ", identify_entry(state, subject).0))
        .unwrap_or_default();
    format!(
        "{about}the owner {} ({})",
        code_and_detail(&order.act).1,
        order.reason
    )
}
