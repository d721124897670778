//! The live page: the titles, the entries, and what waits.

use jiff::Timestamp;
use maud::{Markup, html};
use reax_rules::Competition;

use super::frame::frame;
use super::labels::{step, uid};
use super::{areas, card, charts, past};
use crate::engine::EngineView;
use crate::entries::SHORT_DIGITS;
use crate::time::minute;
use crate::view::{TitleView, View};

const MAX_CARDS: usize = 5;
const MAX_ROWS: usize = 25;
const MAX_ORDERS: usize = 8;

pub fn live(view: &View, query: Option<&str>) -> String {
    let content = html! {
        @if let Some(query) = query { (found(view, query)) }
        .pair { (model_title(view)) (engine_title(view)) }
        (charts::gains(view))
        (areas::of_latest_models(view))
        (charts::speeds(view))
        .pair { (queue(view)) (shares(view)) }
        (owner(view))
        (ignored(view))
        (charts::titles(view))
        (past::slots(view))
    };
    frame(view, query, content)
}

/// A revision or a digest is cut short.
fn short(submission: impl ToString) -> String {
    let submission = submission.to_string();
    let (name, hash) = submission.split_once('@').unwrap_or((&submission, ""));
    format!(
        "{name}@{:.SHORT_DIGITS$}",
        hash.trim_start_matches("sha256:")
    )
}

fn found(view: &View, query: &str) -> Markup {
    let entries: Vec<_> = view
        .entries
        .iter()
        .filter(|entry| entry.matches(query))
        .collect();
    let ignored = view
        .ignored
        .iter()
        .find(|ignored| query.parse() == Ok(ignored.uid));
    html! {
        @if let Some(ignored) = ignored {
            section.found {
                h2 { "UID " (ignored.uid) " " span.status.bad { "ignored" } }
                p { "Its commitment makes no entry: " (ignored.reason) ". Commit again once that is fixed." }
            }
        } @else if entries.is_empty() {
            section.found {
                h2 { "No entry for " code { (query) } }
                p { "A new commitment shows here a minute or two after its block is finalised. During a long evaluation it shows when that ends." }
            }
        }
        @for entry in entries.iter().take(MAX_CARDS) { (card::card(entry)) }
        @if entries.len() > MAX_CARDS { p.muted { (entries.len() - MAX_CARDS) " older entries are in the API." } }
    }
}

fn next_slot(view: &View, track: Competition, at: Timestamp) -> Markup {
    let slots = view
        .slots
        .iter()
        .filter(|slot| slot.track == track && slot.at == at);
    let entries: Vec<_> = slots.flat_map(|slot| &slot.entries).collect();
    html! {
        dt { "Next slot" }
        dd {
            (minute(at))
            @if entries.is_empty() { span.muted { ", with no challenger yet" } }
            @for entry in entries { ", " (uid(entry.uid)) }
        }
    }
}

fn model_title(view: &View) -> Markup {
    let holders = |title: &TitleView| {
        html! {
            @for holder in &title.holders { dd { (uid(holder.uid)) " " span.muted { (short(&holder.model)) } } }
            @if title.holders.is_empty() { dd { "Nobody" } }
        }
    };
    html! {
        section {
            h2 { "Generalist track" }
            dl {
                dt { "Champion" }
                @match &view.state.champion { Some(title) => (holders(title)), None => dd { "The title is vacant" } }
                @for (title, place) in view.state.former_champions.iter().zip(2..) { dt { "Place " (place) } (holders(title)) }
                (next_slot(view, Competition::Generalist, view.state.next_slot))
            }
        }
    }
}

fn engine_title(view: &View) -> Markup {
    html! {
        section {
            h2 { "Engine track" }
            @if let Some(engine) = &view.state.engine {
                dl {
                    @if engine.champion.is_none() { dt { "Champion" } dd { "The title is vacant" } }
                    @let places = engine.former_champions.iter().zip(2..).map(|(reign, place)| (reign, format!("Place {place}")));
                    @for (reign, place) in engine.champion.iter().map(|reign| (reign, "Champion".into())).chain(places) {
                        dt { (place) }
                        dd { (uid(reign.identity.uid)) " " span.muted { (short(&reign.identity.image)) } }
                    }
                    @if let Some(bar) = engine.bar { dt { "To beat" } dd { (format!("{bar:.3}×")) " the reference" } }
                    (next_slot(view, Competition::Engine, engine.next_slot))
                    dt { "Next batch" }
                    dd { (next_batch(view, engine)) }
                }
            } @else { p.muted { "This worker does not run it." } }
        }
    }
}

fn next_batch(view: &View, engine: &EngineView) -> Markup {
    let waiting = view
        .queue
        .iter()
        .filter(|row| row.track == Competition::Engine);
    let next = waiting.filter_map(|row| row.expected).min();
    html! {
        @if let Some(open) = engine.batches.first().filter(|batch| batch.closed.is_none()) {
            "Under way since " (minute(open.opened))
        } @else if let Some(next) = next.filter(|next| *next < engine.next_daily_batch) {
            (minute(next))
        } @else {
            (minute(engine.next_daily_batch)) span.muted { ", or soon after an image is reviewed" }
        }
    }
}

fn queue(view: &View) -> Markup {
    let of = |track| {
        view.queue
            .iter()
            .filter(move |row| row.track == track)
            .take(MAX_ROWS)
    };
    let rows: Vec<_> = of(Competition::Generalist)
        .chain(of(Competition::Engine))
        .collect();
    html! {
        section {
            h2 { "Queue" }
            @if rows.is_empty() { p.muted { "Nobody is waiting." } } @else {
                table {
                    tr { th { "#" } th { "Entry" } th { "Waits for" } th { "From" } }
                    @for row in &rows {
                        tr {
                            td { (row.position) }
                            td { (uid(row.uid)) }
                            td { (step(row.waits_for)) }
                            td { (row.expected.map_or("the owner decides".into(), |time| minute(time).to_string())) }
                        }
                    }
                }
                @if view.queue.len() > rows.len() { p.muted { "And " (view.queue.len() - rows.len()) " more." } }
            }
        }
    }
}

fn owner(view: &View) -> Markup {
    let awaiting = &view.reviews.awaiting;
    let orders = &view.reviews.orders;
    html! {
        .pair {
            section {
                h2 { "Awaiting the owner" }
                @if awaiting.is_empty() { p.muted { "Nothing." } }
                @for review in awaiting.iter().take(MAX_ROWS) { p { (uid(review.uid)) " " (card::sentence(&review.detail)) } }
                @if awaiting.len() > MAX_ROWS { p.muted { "And " (awaiting.len() - MAX_ROWS) " more." } }
            }
            section {
                h2 { "The owner's latest decisions" }
                @if orders.is_empty() { p.muted { "None yet." } }
                @for order in orders.iter().take(MAX_ORDERS) {
                    p { @if let Some(number) = order.uid { (uid(number)) " " } (card::order(order)) }
                }
            }
        }
    }
}

fn shares(view: &View) -> Markup {
    let shares = &view.shares;
    let percent = |amount: f64| format!("{:.2}\u{a0}%", 100.0 * amount);
    html! {
        section {
            h2 { "Shares of the miners' emission" }
            @if let Some(rest) = shares.inference {
                table {
                    @for share in shares.paid.iter().take(MAX_ROWS) {
                        tr { td { (uid(share.uid)) } td.number { (percent(share.amount)) } td { (share.detail) } }
                    }
                    tr { td { "Inference" } td.number { (percent(rest)) } td { "its own share, and all that is unpaid" } }
                }
                @if shares.paid.len() > MAX_ROWS { p.muted { "And " (shares.paid.len() - MAX_ROWS) " smaller ones." } }
            } @else { p.muted { "Not known until the chain has been read." } }
            details.muted {
                summary { "By the published rules. Today's validators differ in places" }
                ul { @for difference in &shares.validators_differ { li { (difference) } } }
            }
        }
    }
}

fn ignored(view: &View) -> Markup {
    html! {
        @if !view.ignored.is_empty() {
            section #ignored {
                h2 { "Commitments that make no entry" }
                @for ignored in view.ignored.iter().take(MAX_ROWS) {
                    p { (uid(ignored.uid)) " " (card::sentence(&ignored.reason)) }
                }
                @if view.ignored.len() > MAX_ROWS {
                    p.muted { "And " (view.ignored.len() - MAX_ROWS) " more. Search for your UID." }
                }
            }
        }
    }
}
