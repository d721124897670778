//! The evidence on a model's draws, and on its gain in each area.

use reax_common::text::error_chain;
use reax_rules::model::{DrawKind, DrawNumber, DrawResult, Entry};
use sealed_pools::Gain;

use super::row::{Evidence, fact, gain_row};
use crate::owner::context::OwnerContext;
use crate::owner::pairing::Pairing;

pub fn draw_rows(entry: &Entry) -> impl Iterator<Item = Evidence> {
    entry.results.iter().map(
        |DrawResult {
             draw,
             at,
             kind,
             measured,
             ..
         }| {
            let over = |whom: &str, gain: Option<Gain>| {
                gain.map_or(String::new(), |Gain { gain, se }| {
                    format!(", {gain:+.1} ± {se:.1} over {whom}")
                })
            };
            let text = format!(
                "draw {}, {}, at {at:.0}: {:.1}{}{}",
                draw.0,
                kind_name(*kind),
                measured.score.total,
                over("the champion", measured.over_holder),
                over("its base", measured.over_base),
            );
            fact("draws", text)
        },
    )
}

fn kind_name(kind: DrawKind) -> &'static str {
    match kind {
        DrawKind::Screening => "a screening",
        DrawKind::First => "a first draw",
        DrawKind::SlotRound { .. } => "a round of a slot",
        DrawKind::CloseCall => "a second draw, after a close call",
        DrawKind::Confirmation => "a confirmation",
    }
}

/// On its latest full draw as a challenger, which no later entry can change. An entry need not be better, so only a winner's loss is a concern.
pub fn area_rows(context: &OwnerContext, entry: &Entry, is_award: bool) -> Vec<Evidence> {
    const TOPIC: &str = "areas";
    let is_full = |result: &&DrawResult| {
        result.draw != DrawNumber::UPSTREAM
            && result.kind != DrawKind::Screening
            && result.measured.over_base.is_some()
    };
    let Some(result) = entry.results.iter().rfind(is_full) else {
        return Vec::new();
    };
    let pairing = match Pairing::of(context, entry, result) {
        Ok(pairing) => pairing,
        Err(error) => {
            let text = format!(
                "not known for draw {}: {}",
                result.draw.0,
                error_chain(&*error)
            );
            return vec![Evidence {
                is_concern: is_award,
                ..fact(TOPIC, text)
            }];
        }
    };
    let heading = format!(
        "its gain over {} on draw {}",
        pairing.bar_name, result.draw.0
    );
    let mut rows = vec![fact(TOPIC, heading)];
    for (area, gain) in pairing.draw.area_gains(&pairing.own, &pairing.bar) {
        let row = rows.push_mut(gain_row(TOPIC, &area, &gain));
        row.is_concern &= is_award;
    }
    rows
}
