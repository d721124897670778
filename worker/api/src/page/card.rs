//! One entry: where it stands, why, what comes next and what it earns.

use maud::{Markup, html};

use super::labels::{status, step, uid};
use super::{areas, charts};
use crate::engine::EngineEntry;
use crate::model::ModelEntry;
use crate::reviews::{EntryReview, OrderView};
use crate::time::minute;
use crate::view::Entry;

pub fn card(entry: &Entry) -> Markup {
    html! {
        section.found {
            @match entry {
                Entry::Generalist(entry) => (model(entry)),
                Entry::Engine(entry) => (engine(entry)),
            }
        }
    }
}

pub fn order(order: &OrderView) -> Markup {
    html! { span.muted { (minute(order.at)) } " " (sentence(&order.detail)) " " q { (order.reason) } }
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .chain(['.'])
        .collect()
}

fn answers(
    detail: &str,
    next: &str,
    pay: &str,
    owner: &EntryReview,
    parents: impl Iterator<Item = u16>,
) -> Markup {
    let parents: Vec<_> = parents.collect();
    html! {
        dl {
            @if !detail.is_empty() { dt { "Why" } dd { (sentence(detail)) } }
            dt { "Next" } dd { (next) }
            dt { "Pay" } dd { (pay) }
            @if let Some(review) = &owner.review { dt { "Review" } dd { (sentence(&review.detail)) } }
            @if !owner.orders.is_empty() { dt { "The owner" } }
            @for order_view in &owner.orders { dd { (order(order_view)) } }
            @if !parents.is_empty() { dt { "Must also beat" } dd { @for parent in parents { (uid(parent)) " " } } }
        }
    }
}

fn model(entry: &ModelEntry) -> Markup {
    let summary = &entry.summary;
    let parents = entry.parents.iter().map(|parent| parent.uid);
    html! {
        h2 { "UID " (summary.identity.uid) " " (status(summary.status)) }
        p.muted { code { (summary.identity.model) } }
        (answers(&summary.detail, &entry.next, &entry.pay, &entry.owner, parents))
        @if !entry.results.is_empty() {
            table {
                tr { th { "Draw" } th { "When" } th.number { "Score" } th.number { "Gain" } }
                @for result in entry.results.iter().rev().take(5) {
                    tr {
                        td { (step(result.kind)) }
                        td { (minute(result.at)) }
                        td.number { (format!("{:.1}", result.score)) }
                        td.number { @if let Some(gain) = result.over_holder.or(result.over_base) { (format!("{:+.1}\u{a0}±\u{a0}{:.1}", gain.gain, gain.se)) } }
                    }
                }
            }
        }
        @if let Some(table) = areas::table(&[entry]) { h3 { "By area, on its latest draw" } (table) }
    }
}

pub fn engine(entry: &EngineEntry) -> Markup {
    let parents = entry.parents.iter().map(|parent| parent.uid);
    html! {
        h2 { "UID " (entry.identity.uid) " " (status(entry.status)) }
        p.muted { code { (entry.identity.image) } }
        (answers(&entry.detail, &entry.next, &entry.pay, &entry.owner, parents))
        (charts::speed_rows(&[entry], None))
    }
}
