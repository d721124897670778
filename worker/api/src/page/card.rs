//! One entry: where it stands, why, what comes next and what it earns.

use maud::{Markup, html};

use super::charts;
use super::labels::{status, step, uid};
use crate::engine::EngineEntry;
use crate::model::ModelEntry;
use crate::reviews::{EntryReview, OrderView};
use crate::time::minute;
use crate::view::Entry;

pub fn card(entry: &Entry) -> Markup {
    html! {
        section.found {
            @match entry { Entry::Generalist(it) => (model(it)), Entry::Engine(it) => (engine(it)) }
        }
    }
}

pub fn order(it: &OrderView) -> Markup {
    html! { span.muted { (minute(it.at)) } " " (sentence(&it.detail)) " " q { (it.reason) } }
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
            @for it in &owner.orders { dd { (order(it)) } }
            @if !parents.is_empty() { dt { "Must also beat" } dd { @for parent in parents { (uid(parent)) " " } } }
        }
    }
}

fn model(it: &ModelEntry) -> Markup {
    let summary = &it.summary;
    html! {
        h2 { "UID " (summary.identity.uid) " " (status(summary.status)) }
        p.muted { code { (summary.identity.model) } }
        (answers(&summary.detail, &it.next, &it.pay, &it.owner, it.parents.iter().map(|it| it.uid)))
        @if !it.results.is_empty() {
            table {
                tr { th { "Draw" } th { "When" } th.number { "Score" } th.number { "Gain" } }
                @for result in it.results.iter().rev().take(5) {
                    tr {
                        td { (step(result.kind)) }
                        td { (minute(result.at)) }
                        td.number { (format!("{:.1}", result.score)) }
                        td.number { @if let Some(it) = result.over_holder.or(result.over_base) { (format!("{:+.1}\u{a0}±\u{a0}{:.1}", it.gain, it.se)) } }
                    }
                }
            }
        }
    }
}

pub fn engine(it: &EngineEntry) -> Markup {
    html! {
        h2 { "UID " (it.identity.uid) " " (status(it.status)) }
        p.muted { code { (it.identity.image) } }
        (answers(&it.detail, &it.next, &it.pay, &it.owner, it.parents.iter().map(|it| it.uid)))
        (charts::speed_rows(&[it], None))
    }
}
