//! Models' scores by area.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::charts::latest_models;
use super::labels::{step, uid};
use crate::model::ModelEntry;
use crate::view::View;

const MAX_MODELS: usize = 10;

pub fn of_latest_models(view: &View) -> Markup {
    let mut entries = latest_models(view);
    entries.truncate(MAX_MODELS);
    html! {
        @if let Some(table) = table(&entries) {
            section #areas {
                h2 { "Scores by area" }
                p.muted { "On each one's latest draw. Draws differ, and no area decides a title." }
                (table)
            }
        }
    }
}

/// `None` if no entry has such scores, or the owner does not publish them.
pub fn table(entries: &[&ModelEntry]) -> Option<Markup> {
    let rows: Vec<_> = (entries.iter())
        .filter_map(|entry| {
            let areas = entry
                .results
                .iter()
                .rev()
                .find_map(|result| result.areas.as_ref())?;
            Some((entry.summary.identity.uid, areas))
        })
        .collect();
    let names = BTreeSet::from_iter(rows.iter().flat_map(|(_, areas)| areas.keys()));
    (!names.is_empty()).then(|| html! {
        .wide {
            table {
                tr { th { "Entry" } @for name in &names { th.number { (step(name)) } } }
                @for (number, areas) in &rows {
                    tr {
                        td { (uid(*number)) }
                        @for name in &names {
                            td.number { @if let Some(score) = areas.get(*name) { (format!("{score:.1}")) } }
                        }
                    }
                }
            }
        }
    })
}
