//! All the evidence that decides whether a case needs a closer look.

use reax_jobs::engine::Source;
use reax_rules::owner::{Matter, Subject};
use reax_store::StoreError;

use super::draws::{area_rows, draw_rows};
use super::row::{Evidence, EvidenceSource};
use crate::owner::context::OwnerContext;

/// `source` is an engine's published source.
pub fn evidence_of(
    context: &OwnerContext,
    subject: Subject,
    source: Option<&Source>,
) -> Result<Vec<Evidence>, StoreError> {
    let state = &context.state;
    let is_award = matches!(
        state.matter(subject, context.rules()),
        Some((Matter::Award, _))
    );
    let from = EvidenceSource::of(context, source);
    match subject {
        Subject::Engine(id) => from.of_engine(&state.engine.entries[&id], is_award),
        Subject::Model(id) => {
            let entry = &state.model.entries[&id];
            let mut all = from.of_model(entry, is_award)?;
            all.extend(draw_rows(entry));
            all.extend(area_rows(context, entry, is_award));
            Ok(all)
        }
    }
}

pub fn evidence_of_stall(
    context: &OwnerContext,
    subject: Subject,
) -> Result<Vec<Evidence>, StoreError> {
    match subject {
        Subject::Model(_) => Ok(Vec::new()),
        Subject::Engine(id) => {
            EvidenceSource::of(context, None).latest_failure(&context.state.engine.entries[&id])
        }
    }
}
