//! The model track's standings for a terminal.

use comfy_table::{CellAlignment, Table, presets};
use reax_common::text::sanitize;

use crate::entries::SHORT_DIGITS;
use crate::model::Summary;
use crate::time::minute;
use crate::view::View;

pub fn table(view: &View) -> String {
    let state = &view.state;
    let entries = Vec::from_iter(view.models().map(|entry| &entry.summary));
    let title = match &state.champion {
        Some(title) => {
            let holders: Vec<_> = title
                .holders
                .iter()
                .map(|holder| format!("UID {}", holder.uid))
                .collect();
            format!(
                "Champion: {}, since {}",
                holders.join(" and "),
                minute(title.slot)
            )
        }
        None => "The title is vacant".into(),
    };
    let header = format!(
        "{title}\nNext slot: {}. Draws: {}.",
        minute(state.next_slot),
        state.draws
    );
    if entries.is_empty() {
        return format!("{header}\nNo entries.");
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header([
        "UID", "Model", "Status", "Score", "Gain", "Needed", "Over", "Detail",
    ]);
    table.add_rows(entries.into_iter().map(row));
    for (index, column) in table.column_iter_mut().enumerate() {
        if matches!(index, 0 | 3..=5) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{header}\n\n{}", table.trim_fmt())
}

fn row(entry: &Summary) -> [String; 8] {
    let model = &entry.identity.model;
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    [
        entry.identity.uid.to_string(),
        format!("{}@{:.SHORT_DIGITS$}", model.repo, model.revision.as_str()),
        entry.status.into(),
        or_dash(entry.score.map(|score| format!("{score:.1}"))),
        or_dash(entry.decided_by.map(|bar| match bar.se {
            Some(se) => format!("{:+.1} ± {se:.1}", bar.gain),
            None => format!("{:+.1}", bar.gain),
        })),
        or_dash(entry.decided_by.map(|bar| format!("{:.1}", bar.needed))),
        or_dash(entry.decided_by.map(|bar| bar.bar_name())),
        sanitize(&entry.detail),
    ]
}
