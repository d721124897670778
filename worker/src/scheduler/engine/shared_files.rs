//! The reviewer's list of the files that an image shares with earlier entries.

use std::fs;

use reax_rules::engine::{EntryId, SharedFiles, classify};
use serde_json::json;

use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

/// Writes `review/engines/shared/DIGEST.jsonl`, with a line for each file.
pub fn list_shared_files(
    context: &Context,
    id: EntryId,
    shared: &[SharedFiles],
) -> Result<(), Cause> {
    let state = context.state();
    let competition = &state.engine;
    let Some(entry) = competition
        .entries
        .get(&id)
        .filter(|_| context.config().shadow.is_none())
    else {
        return Ok(());
    };
    let mut lines = String::new();
    for (origin, path, usage) in classify(competition, entry, shared) {
        let uid = origin.uids.last();
        let image = &origin.commitment.image;
        lines += &format!(
            "{}\n",
            json!({ "use": usage, "path": path, "uid": uid, "image": image })
        );
    }
    let folder = context.config().engine_review_dir().join("shared");
    let path = folder.join(format!("{}.jsonl", entry.digest().as_str()));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, lines));
    written.map_err(|source| Cause::Marker { path, source })
}
