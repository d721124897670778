//! Gains against their bars, engines' speed-ups, and the titles over time. Each row is a small SVG, so the
//! text beside it keeps its size on a phone.

use jiff::Timestamp;
use maud::{Markup, html};
use reax_rules::Competition;

use super::labels::{status, track, uid};
use crate::engine::EngineEntry;
use crate::model::{DecidedBy, ModelEntry, Summary};
use crate::time::minute;
use crate::view::View;

/// For a 95 % interval.
const Z: f64 = 1.96;
const MAX_MODELS: usize = 25;
const MAX_TENURES: usize = 16;
const MAX_ENGINES: usize = 6;

/// Places values on a row, with a small margin at each end.
struct Scale(f64, f64);

impl Scale {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((0.0, 1.0), |(low, high): (f64, f64), value| {
            (low.min(value), high.max(value))
        });
        Self(low, high)
    }

    fn x(&self, value: f64) -> String {
        format!("{:.2}%", 2.0 + 96.0 * (value - self.0) / (self.1 - self.0))
    }

    fn tick(&self, class: &str, value: f64) -> Markup {
        html! { line class=(class) x1=(self.x(value)) x2=(self.x(value)) y1="1" y2="25" {} }
    }

    fn span(&self, class: &str, from: f64, to: f64) -> Markup {
        html! { line class=(class) x1=(self.x(from)) x2=(self.x(to)) y1="13" y2="13" {} }
    }
}

/// The latest that a gain has decided, in the order of how far they have come.
pub fn latest_models(view: &View) -> Vec<&ModelEntry> {
    const ORDER: [&str; 6] = [
        "champion",
        "confirmed",
        "awaiting_review",
        "pending_confirm",
        "close_call",
        "former_champion",
    ];
    let rank = |entry: &ModelEntry| {
        ORDER
            .iter()
            .position(|status| *status == entry.summary.status)
            .unwrap_or(ORDER.len())
    };
    let margin = |entry: &ModelEntry| {
        entry
            .summary
            .decided_by
            .map_or(f64::MIN, |bar| bar.margin())
    };
    let is_decided = |entry: &&ModelEntry| {
        entry.summary.decided_by.is_some()
            || ["champion", "not_better"].contains(&entry.summary.status)
    };
    let mut entries: Vec<_> = view.models().filter(is_decided).collect();
    entries.sort_by_key(|entry| (rank(entry) > 0, std::cmp::Reverse(entry.commit_block)));
    entries.truncate(MAX_MODELS);
    entries.sort_by(|a, b| rank(a).cmp(&rank(b)).then(margin(b).total_cmp(&margin(a))));
    entries
}

fn interval(bar: &DecidedBy) -> [f64; 2] {
    [-Z, Z].map(|z| bar.gain + z * bar.se.unwrap_or(0.0))
}

pub fn gains(view: &View) -> Markup {
    let entries = latest_models(view);
    let bars = entries.iter().filter_map(|entry| entry.summary.decided_by);
    let scale = Scale::of(bars.flat_map(|bar| interval(&bar).into_iter().chain([bar.needed])));
    html! {
        @if !entries.is_empty() {
            section #gains {
                h2 { "The latest models, each against the bar that decided it" }
                p.muted {
                    "The dot is its gain in points over that bar, with a 95 % interval where one is known. The grey line is zero. The "
                    b.key { "orange mark" } " is the gain that it needed."
                }
                @for Summary { identity, status: code, detail, decided_by, .. } in entries.iter().map(|entry| &entry.summary) {
                    .row {
                        .name {
                            (uid(identity.uid)) " " (status(code))
                            .muted { (decided_by.map_or(detail.clone(), |bar| format!("over {}", bar.bar_name()))) }
                        }
                        @if let Some(bar) = decided_by {
                            @let [low, high] = interval(bar);
                            svg height="26" role="img" aria-label=(format!("gain {:.1}, needed {:.1}", bar.gain, bar.needed)) {
                                (scale.tick("zero", 0.0))
                                (scale.span("interval", low, high))
                                (scale.tick("bar", bar.needed))
                                circle cx=(scale.x(bar.gain)) cy="13" r="5" {}
                            }
                            .number { (format!("{:+.1}", bar.gain)) span.muted { (format!(" needed {:.1}", bar.needed)) } }
                        }
                    }
                }
            }
        }
    }
}

pub fn titles(view: &View) -> Markup {
    let now = view.state.updated;
    let mut tenures = Vec::from_iter(view.tenures.iter().take(MAX_TENURES));
    tenures.sort_by_key(|tenure| tenure.track == Competition::Engine);
    let first = tenures
        .iter()
        .map(|tenure| tenure.since)
        .min()
        .unwrap_or(now);
    let days = |time: Timestamp| time.duration_since(first).as_secs_f64() / 86_400.0;
    let scale = Scale(0.0, days(now).max(f64::EPSILON));
    html! {
        @if !tenures.is_empty() {
            section #titles {
                h2 { "The titles over time" }
                p.muted { "From " (minute(first)) " until now." }
                @for tenure in tenures {
                    @let end = days(tenure.until.unwrap_or(now));
                    @let length = format!("{:.1} days", end - days(tenure.since));
                    .row {
                        .name { (uid(tenure.uid)) " " (track(tenure.track)) .muted { "from " (minute(tenure.since)) } }
                        svg height="26" role="img" aria-label=(length) {
                            (scale.span(if tenure.until.is_some() { "tenure past" } else { "tenure" }, days(tenure.since), end))
                        }
                        .number { (length) @if tenure.until.is_none() { span.muted { " so far" } } }
                    }
                }
            }
        }
    }
}

pub fn speeds(view: &View) -> Markup {
    let mut entries: Vec<_> = view
        .engines()
        .filter(|entry| entry.score.is_some())
        .collect();
    entries.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
    entries.truncate(MAX_ENGINES);
    html! {
        @if !entries.is_empty() {
            section {
                h2 { "Speed-ups of the fastest engines" }
                p.muted {
                    "In each one's latest session. The grey line is the reference. The "
                    b.key { "orange mark" } " is what a challenger needs now."
                }
                (speed_rows(&entries, view.state.engine.as_ref().and_then(|engine| engine.bar)))
            }
        }
    }
}

pub fn speed_rows(entries: &[&EngineEntry], bar: Option<f64>) -> Markup {
    let latest = |entry: &&EngineEntry| {
        let session = &entry
            .sessions
            .iter()
            .rfind(|row| row.session.score.is_some())?
            .session;
        let parts = session
            .parts
            .iter()
            .map(|part| (html! { span.muted { (part.model) } }, part.score, None));
        let whole = (
            html! { (uid(entry.identity.uid)) " overall" },
            session.score?,
            Some(bar),
        );
        Some([whole].into_iter().chain(parts).collect::<Vec<_>>())
    };
    let rows: Vec<_> = entries.iter().filter_map(latest).flatten().collect();
    let scale = Scale::of(rows.iter().map(|(_, score, _)| *score).chain(bar));
    html! {
        @for (name, score, whole) in rows {
            .row {
                .name { (name) }
                svg height="26" role="img" aria-label=(format!("{score:.2} times the reference")) {
                    (scale.span(if whole.is_some() { "speed" } else { "speed part" }, 0.0, score))
                    (scale.tick("zero", 1.0))
                    @if let Some(bar) = whole.flatten() { (scale.tick("bar", bar)) }
                }
                .number { (format!("{score:.2}×")) }
            }
        }
    }
}
