//! The engine track's standings for a terminal.

use comfy_table::{CellAlignment, Table, presets};
use reax_common::text::sanitize;

use crate::engine::{EngineEntry, EngineView};
use crate::entries::SHORT_DIGITS;
use crate::time::minute;

pub fn table(view: &EngineView, entries: Vec<&EngineEntry>) -> String {
    let title = match &view.champion {
        Some(reign) => format!(
            "the champion is UID {}, since {}",
            reign.identity.uid,
            minute(reign.slot)
        ),
        None => "the title is vacant".into(),
    };
    let header = format!(
        "Engine track {}: {title}\nBar: {}. Next slot: {}. Next daily batch: {}.",
        view.track,
        score(view.bar),
        minute(view.next_slot),
        minute(view.next_daily_batch),
    );
    if entries.is_empty() {
        return format!("{header}\nNo entries.");
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(["UID", "Digest", "Status", "Score", "Detail"]);
    table.add_rows(entries.into_iter().map(row));
    for column in table.column_iter_mut().step_by(3) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    format!("{header}\n\n{}", table.trim_fmt())
}

fn score(score: Option<f64>) -> String {
    score.map_or("-".into(), |score| format!("{score:.3}"))
}

fn row(entry: &EngineEntry) -> [String; 5] {
    [
        entry.identity.uid.to_string(),
        format!("{:.SHORT_DIGITS$}", entry.identity.image.digest.as_str()),
        entry.status.into(),
        score(entry.score),
        sanitize(&entry.detail),
    ]
}
