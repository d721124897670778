//! The live page: plain HTML, made on request from the view. The templates escape every value.

mod card;
mod charts;
mod labels;

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use reax_rules::Competition;

use crate::facts::Activity;
use crate::time::minute;
use crate::view::{TitleView, View};
use labels::{step, uid};

pub const STYLE: &str = include_str!("style.css");
const MAX_CARDS: usize = 5;
const MAX_ROWS: usize = 25;
const MAX_ORDERS: usize = 8;

pub fn render(view: &View, query: Option<&str>) -> String {
    let activity = match view.state.activity {
        Activity::Idle => "Idle",
        Activity::Evaluating => "Evaluating",
        Activity::Abstaining => "Held up on our side, at no cost to any entry",
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "REAX competition" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="page.css";
            }
            body {
                header {
                    h1 { a href="." { "REAX competition" } }
                    p.muted { (activity) " · as of " (minute(view.state.updated)) }
                    form {
                        input type="search" name="q" value=[query] maxlength="256"
                            placeholder="Your UID, hotkey, repo or digest" aria-label="Find an entry";
                        button { "Find" }
                    }
                }
                main {
                    @if let Some(query) = query { (found(view, query)) }
                    .pair { (model_title(view)) (engine_title(view)) }
                    (charts::gains(view))
                    (charts::speeds(view))
                    .pair { (queue(view)) (shares(view)) }
                    (owner(view))
                }
                footer.muted {
                    p { a href="openapi.json" { "API" } " · " a href="v1/rulebook" { "Rules" } " · " a href="v1/log" { "Signed log" } }
                    p { "Check the log with " code { "reax-worker audit" } ". This worker's key is " code { (view.state.public_key) } "." }
                }
            }
        }
    };
    page.into_string()
}

/// A revision or a digest is cut short.
fn short(submission: impl ToString) -> String {
    let submission = submission.to_string();
    let (name, hash) = submission.split_once('@').unwrap_or((&submission, ""));
    format!("{name}@{:.8}", hash.trim_start_matches("sha256:"))
}

fn found(view: &View, query: &str) -> Markup {
    let entries: Vec<_> = view
        .entries
        .iter()
        .filter(|entry| entry.matches(query))
        .collect();
    let ignored = view.ignored.iter().find(|it| query.parse() == Ok(it.uid));
    html! {
        @if let Some(it) = ignored {
            section.found {
                h2 { "UID " (it.uid) " " span.status.bad { "ignored" } }
                p { "Its commitment makes no entry: " (it.reason) ". Commit again once that is mended." }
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
            @for it in &title.holders { dd { (uid(it.uid)) " " span.muted { (short(&it.model)) } } }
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
                    @let places = engine.former_champions.iter().zip(2..).map(|(it, place)| (it, format!("Place {place}")));
                    @for (it, place) in engine.champion.iter().map(|it| (it, "Champion".into())).chain(places) {
                        dt { (place) }
                        dd { (uid(it.identity.uid)) " " span.muted { (short(&it.identity.image)) } }
                    }
                    @if let Some(bar) = engine.bar { dt { "To beat" } dd { (format!("{bar:.3}×")) " the reference" } }
                    (next_slot(view, Competition::Engine, engine.next_slot))
                }
            } @else { p.muted { "This worker does not run it." } }
        }
    }
}

fn queue(view: &View) -> Markup {
    let of = |track| {
        view.queue
            .iter()
            .filter(move |it| it.track == track)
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
                    @for it in &rows {
                        tr {
                            td { (it.position) }
                            td { (uid(it.uid)) }
                            td { (step(it.waits_for)) }
                            td { (it.expected.map_or("the owner decides".into(), |it| minute(it).to_string())) }
                        }
                    }
                }
                @if view.queue.len() > rows.len() { p.muted { "And " (view.queue.len() - rows.len()) " more." } }
            }
        }
    }
}

fn owner(view: &View) -> Markup {
    let (awaiting, orders) = (&view.reviews.awaiting, &view.reviews.orders);
    html! {
        .pair {
            section {
                h2 { "Awaiting the owner" }
                @if awaiting.is_empty() { p.muted { "Nothing." } }
                @for it in awaiting.iter().take(MAX_ROWS) { p { (uid(it.uid)) " " (card::sentence(&it.detail)) } }
                @if awaiting.len() > MAX_ROWS { p.muted { "And " (awaiting.len() - MAX_ROWS) " more." } }
            }
            section {
                h2 { "The owner's latest decisions" }
                @if orders.is_empty() { p.muted { "None yet." } }
                @for it in orders.iter().take(MAX_ORDERS) {
                    p { @if let Some(it) = it.uid { (uid(it)) " " } (card::order(it)) }
                }
            }
        }
    }
}

fn shares(view: &View) -> Markup {
    let (shares, percent) = (&view.shares, |amount: f64| {
        format!("{:.2}\u{a0}%", 100.0 * amount)
    });
    html! {
        section {
            h2 { "Shares of the miners' emission" }
            @if let Some(rest) = shares.inference {
                table {
                    @for it in shares.paid.iter().take(MAX_ROWS) {
                        tr { td { (uid(it.uid)) } td.number { (percent(it.amount)) } td { (it.detail) } }
                    }
                    tr { td { "Inference" } td.number { (percent(rest)) } td { "its own share, and all that is unpaid" } }
                }
                @if shares.paid.len() > MAX_ROWS { p.muted { "And " (shares.paid.len() - MAX_ROWS) " smaller ones." } }
            } @else { p.muted { "Not known until the chain has been read." } }
            details.muted {
                summary { "By the published rules. Today's validators differ in places" }
                ul { @for it in &shares.validators_differ { li { (it) } } }
            }
        }
    }
}
