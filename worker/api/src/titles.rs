//! Each title over time.

use jiff::Timestamp;
use reax_rules::{Competition, State};
use serde::Serialize;
use utoipa::ToSchema;

use crate::reviews::identify_entry;

#[derive(Serialize, ToSchema)]
pub struct TenureView {
    #[schema(value_type = String)]
    pub track: Competition,
    pub uid: u16,
    pub submission: String,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// Null while it holds the title.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
}

/// The latest first.
pub fn tenures(state: &State) -> Vec<TenureView> {
    let tenures = state.title_history.tenures.iter().rev();
    let views = tenures.map(|tenure| {
        let (uid, submission) = identify_entry(state, tenure.holder);
        TenureView {
            track: tenure.holder.track(),
            uid,
            submission,
            since: tenure.since,
            until: tenure.until,
        }
    });
    views.collect()
}
