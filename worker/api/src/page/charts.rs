//! Gains against their bars, and engines' speed-ups. Each row is a small SVG, so the text beside it
//! keeps its size on a phone.

use maud::{Markup, html};

use super::labels::{status, uid};
use crate::engine::EngineEntry;
use crate::view::View;

/// For a 95 % interval.
const Z: f64 = 1.96;
const MAX_MODELS: usize = 25;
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

pub fn gains(view: &View) -> Markup {
    let mut rows: Vec<_> = view
        .models()
        .filter_map(|entry| Some((entry, entry.summary.evidence?)))
        .collect();
    rows.sort_by_key(|(entry, _)| std::cmp::Reverse(entry.commit_block));
    rows.truncate(MAX_MODELS);
    rows.sort_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
    let scale = Scale::of(rows.iter().flat_map(|(_, evidence)| {
        [
            evidence.gain - Z * evidence.se,
            evidence.gain + Z * evidence.se,
            evidence.needed,
        ]
    }));
    html! {
        @if !rows.is_empty() {
            section {
                h2 { "Gains of the latest models" }
                p.muted {
                    "Points over the title holder or the base, whichever is the harder to beat, with a 95 % interval. The grey line is zero. The "
                    b.key { "orange mark" } " is the gain that the entry needed."
                }
                @for (entry, evidence) in &rows {
                    .row {
                        .name { (uid(entry.summary.identity.uid)) " " (status(entry.summary.status)) }
                        svg height="26" role="img" aria-label=(format!("gain {:.1}, needed {:.1}", evidence.gain, evidence.needed)) {
                            (scale.tick("zero", 0.0))
                            (scale.span("interval", evidence.gain - Z * evidence.se, evidence.gain + Z * evidence.se))
                            (scale.tick("bar", evidence.needed))
                            circle cx=(scale.x(evidence.gain)) cy="13" r="5" {}
                        }
                        .number { (format!("{:+.1}", evidence.gain)) span.muted { (format!(" needed {:.1}", evidence.needed)) } }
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
