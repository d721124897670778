//! The page of the rules in force: the main ones in words, and then every setting.

use std::fmt::Debug;

use jiff::civil::Time;
use maud::{Markup, html};
use reax_rules::Rules;
use sealed_pools::Evaluation;
use serde_json::{Value, json};

use super::frame::frame;
use crate::time::minute;
use crate::view::View;

pub fn rules(view: &View) -> String {
    let in_force = view.rulebook.iter().find(|version| version.in_force);
    let content = in_force.map(|in_force| {
        let rules = &in_force.rules;
        let now = settings(rules);
        let coming = view.rulebook.iter().rev().filter(|version| version.rules.starts > rules.starts);
        html! {
            .pair { (models(rules)) (engines(rules)) }
            (pay(rules))
            @for version in coming {
                section.found {
                    h2 { "From " (minute(version.rules.starts)) ", these differ" }
                    (table(changes(&now, settings(&version.rules)).iter()))
                }
            }
            section {
                h2 { "Every setting in force" }
                p.muted { "A name that ends in _s is in seconds. " a href="v1/rulebook" { "The API" } " has each earlier version too." }
                (table(now.iter()))
            }
        }
    });
    frame(view, None, content.unwrap_or_default())
}

fn hours(seconds: u32) -> String {
    format!("{} h", (f64::from(seconds) / 36.0).round() / 100.0)
}

fn days(seconds: u32) -> String {
    format!("{} days", (f64::from(seconds) / 864.0).round() / 100.0)
}

fn weekly(days: &[impl Debug], time: Time) -> String {
    let days = Vec::from_iter(days.iter().map(|day| format!("{day:?}")));
    format!(
        "Each {}, at {} UTC.",
        days.join(" and "),
        time.strftime("%H:%M")
    )
}

fn percent(part: f64) -> String {
    format!("{}\u{a0}%", (part * 1e4).round() / 100.0)
}

fn models(rules: &Rules) -> Markup {
    let stage = &rules.stage;
    html! {
        section {
            h2 { "How a model wins the title" }
            dl {
                dt { "First draw" }
                dd {
                    "It must gain " (format!("{:?}", stage.min_gain)) " points, at a z of " (stage.pass_z) ", over the title holder"
                    @if rules.evaluation == Evaluation::V4 { ", and score above " (stage.v4_entry_floor) } @else { " and over its base" }
                    ". From a z of " (stage.close_call_z) " it gets one more draw."
                }
                dt { "Confirmation" }
                dd { "On fresh items, " (hours(stage.confirm_after_s)) " later. Its draws together need a z of " (stage.confirm_z) "." }
                dt { "Derived" }
                dd { "It must also beat each parent by " (format!("{:?}", stage.min_gain)) " points, and by " (stage.copy_margin_se) " standard errors. On competence alone it needs " (stage.min_competence_gain) " points. If it is very close to a holder, it needs " (stage.near_champion_gain) " points on that one." }
                dt { "Slot" }
                dd { (weekly(&rules.slot.days, rules.slot.time_utc)) " Commit " (hours(rules.slot.cutoff_s)) " before it. Confirmed entries play up to " (rules.slot.max_rounds) " shared rounds. The leader is crowned, with any that ends within " (rules.slot.tie_gap) " points." }
            }
        }
    }
}

fn engines(rules: &Rules) -> Markup {
    html! {
        section {
            h2 { "How an engine wins the title" }
            @if let Some(track) = rules.engine.live_track() {
                dl {
                    dt { "Track" }
                    dd { code { (track.name) } }
                    @if rules.engine.title.requires_review { dt { "Review" } dd { "The owner looks at an image before its first run." } }
                    dt { "Speed" }
                    dd { "It must give the reference's answers, and be " (percent(track.margin())) " faster than the champion, in each of " (rules.engine.title.sessions) " sessions." }
                    dt { "Slot" }
                    dd { (weekly(&rules.engine.title.slot_days, rules.engine.title.slot_time_utc)) }
                    dt { "Source" }
                    dd { "It is paid once the owner has checked its published source." }
                }
            } @else { p.muted { "These rules have no engine track." } }
        }
    }
}

fn pay(rules: &Rules) -> Markup {
    let shares = &rules.shares;
    let places = Vec::from_iter(shares.places.iter().map(|part| percent(*part)));
    html! {
        section {
            h2 { "Pay" }
            p { "The generalist track has " (percent(shares.generalist)) " of the miners' emission, and the engine track " (percent(shares.engine)) ". A track's champion and its latest former champions get " (places.join(", ")) " of that, each once the owner has approved it." }
            p { "The engine track's share falls to " (percent(shares.engine_decay_floor)) " of itself in the " (days(shares.engine_decay_s)) " after a crowning. A former engine champion keeps its place for " (days(shares.engine_place_s)) " at most." }
        }
    }
}

/// Each by its name in the config.
fn settings(rules: &Rules) -> Vec<(String, String)> {
    let mut all = json!(rules);
    all["disclosure"] = json!(rules.disclosure);
    let mut flat = Vec::new();
    for (table, value) in all
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != "starts")
    {
        flatten(table.clone(), value, &mut flat);
    }
    flat
}

fn changes(now: &[(String, String)], later: Vec<(String, String)>) -> Vec<(String, String)> {
    let changed = later.into_iter().filter(|setting| !now.contains(setting));
    let with_old = |(name, value): (String, String)| {
        let old = now
            .iter()
            .find(|(known, _)| *known == name)
            .map_or("none", |(_, old)| old);
        let text = format!("{value}, in place of {old}");
        (name, text)
    };
    changed.map(with_old).collect()
}

fn flatten(name: String, value: &Value, flat: &mut Vec<(String, String)>) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| flatten(format!("{name}.{key}"), value, flat)),
        Value::Array(rows) if rows.iter().any(Value::is_object) => rows
            .iter()
            .enumerate()
            .for_each(|(place, row)| flatten(format!("{name}.{place}"), row, flat)),
        Value::Null => flat.push((name, "none".into())),
        value => flat.push((name, value.to_string())),
    }
}

fn table<'a>(settings: impl Iterator<Item = &'a (String, String)>) -> Markup {
    html! {
        table.settings { @for (name, value) in settings { tr { td { code { (name) } } td { (value) } } } }
    }
}
