//! Checks the retired items that an owner has published.

use std::path::Path;

use anyhow::{Context, anyhow};
use reax_common::TextLines;
use reax_rules::audit::Auditor;
use sealed_pools::{MAX_LINE_BYTES, tree};

use crate::exit;
use crate::pools::Revealed;

/// Checks each row that `pool reveal` wrote against the log's roots, and gives their number.
pub fn check_revealed(path: &Path, auditor: &Auditor) -> anyhow::Result<usize> {
    // A row is quoted, which at most doubles it.
    let mut lines = TextLines::open(path, 3 * MAX_LINE_BYTES)?;
    let mut rows = 0;
    while let Some(line) = lines.next_line()? {
        check_row(&line.text, auditor).context(line.place)?;
        rows += 1;
    }
    Ok(rows)
}

fn check_row(text: &str, auditor: &Auditor) -> anyhow::Result<()> {
    let Revealed {
        row,
        salt,
        proof,
        root,
    } = serde_json::from_str(text)?;
    let proof: Vec<_> = proof.iter().map(|hash| hash.0).collect();
    if tree::root_of(tree::leaf(&salt.0, &row), &proof) != root.0
        || !auditor.pools.contains_key(&root.0)
    {
        return Err(exit::refused(anyhow!("no root in the log proves this row")));
    }
    Ok(())
}
