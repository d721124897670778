//! Turns what the owner names into a correction of the rules.

use anyhow::anyhow;
use reax_rules::Competition;
use reax_rules::owner::{Correction, Subject};

use super::context::OwnerContext;
use crate::exit;

/// Takes out one result of the entry: a draw's or a session's, and by default its latest.
pub fn void_result(
    context: &OwnerContext,
    entry: &str,
    number: Option<u32>,
) -> anyhow::Result<Correction> {
    let subject = context.find(entry)?;
    let latest = match subject {
        Subject::Model(id) => context.state.model.entries[&id]
            .results
            .last()
            .map(|result| result.draw.0),
        Subject::Engine(id) => context.state.engine.entries[&id]
            .measurements
            .last()
            .map(|measurement| measurement.session),
    };
    let result = number
        .or(latest)
        .ok_or_else(|| exit::refused(anyhow!("it has no result")))?;
    Ok(Correction::Void { subject, result })
}

pub fn redecide_last_slot(
    context: &OwnerContext,
    track: Competition,
    with: Option<&str>,
) -> anyhow::Result<Correction> {
    let slot = context
        .state
        .last_slot(track)
        .ok_or_else(|| exit::refused(anyhow!("no slot has been played")))?;
    Ok(Correction::Redecide {
        track,
        slot,
        with: with.map(|entry| context.find(entry)).transpose()?,
    })
}
