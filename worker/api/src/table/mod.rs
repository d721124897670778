//! The standings for a terminal.

mod engine;
mod model;

use crate::view::View;

pub fn status_table(view: &View) -> String {
    let engine = view
        .state
        .engine
        .iter()
        .map(|engine| engine::table(engine, view.engines().collect()));
    let awaiting = Some(view.reviews.awaiting.len()).filter(|&count| count > 0);
    let awaiting = awaiting.map(|count| format!("Awaiting the owner: {count}; see `review`."));
    let warning = view
        .supply
        .and_then(|supply| supply.warning())
        .map(|warning| format!("Warning: {warning}."));
    [model::table(view)]
        .into_iter()
        .chain(engine)
        .chain(awaiting)
        .chain(warning)
        .collect::<Vec<_>>()
        .join("\n\n")
}
