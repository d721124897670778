//! The slots that have been played.

use maud::{Markup, html};

use super::labels::{track, uid};
use crate::schedule::SlotView;
use crate::time::minute;
use crate::view::View;

const MAX_SLOTS: usize = 10;
const MAX_ENTRIES: usize = 8;

pub fn slots(view: &View) -> Markup {
    let is_past = |slot: &&SlotView| slot.at <= view.state.updated && !slot.entries.is_empty();
    let slots: Vec<_> = view.slots.iter().filter(is_past).take(MAX_SLOTS).collect();
    html! {
        @if !slots.is_empty() {
            section #slots {
                h2 { "Past slots" }
                table {
                    tr { th { "Slot" } th { "Entries, with their scores in it" } }
                    @for slot in slots {
                        tr { td { (minute(slot.at)) br; span.muted { (track(slot.track)) } } td { (entries(slot)) } }
                    }
                }
            }
        }
    }
}

fn entries(slot: &SlotView) -> Markup {
    let mut entries = Vec::from_iter(&slot.entries);
    entries.sort_by_key(|entry| !entry.crowned);
    html! {
        @for entry in entries.iter().take(MAX_ENTRIES) {
            div {
                (uid(entry.uid)) " "
                @if entry.crowned { span.status.good { "crowned" } " " }
                (Vec::from_iter(entry.scores.iter().map(|score| format!("{score:.2}"))).join(", "))
            }
        }
        @if entries.len() > MAX_ENTRIES { span.muted { "And " (entries.len() - MAX_ENTRIES) " more." } }
    }
}
