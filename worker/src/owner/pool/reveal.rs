//! Writes out retired items, each with the proof that the log had committed to it.

use std::path::Path;

use anyhow::{Context, anyhow};
use reax_common::files;
use reax_protocol::fingerprint::Sha256;
use reax_store::Private;
use sealed_pools::tree;

use super::inspect::load_version;
use crate::config::paths;
use crate::exit;
use crate::owner::context::OwnerContext;
use crate::pools::Revealed;

/// Returns the number of items that it wrote. None of them is ever drawn again.
pub fn reveal_items(
    context: &mut OwnerContext,
    version: Option<&str>,
    out: &Path,
) -> anyhow::Result<usize> {
    if out.exists() {
        return Err(exit::refused(anyhow!(
            "{} exists already; choose another",
            out.display()
        )));
    }
    let (pool, pool_paths) = load_version(context, version)?;
    let store = context.store();
    let secret = paths::read_secret(&context.config)?;
    let rules = context.rules();
    let later = context
        .config
        .rulebook
        .versions()
        .iter()
        .filter(|later| later.starts > rules.starts);
    let limits: Vec<_> = later.chain([rules]).map(|rules| &rules.draw).collect();
    let mut retired = pool
        .retired(&pool_paths, &secret, &store.usage()?, &limits)
        .map_err(exit::refused)?;
    // A limit may have been lowered under an open draw.
    let open = store
        .state()?
        .model
        .open_draw
        .map(|open| store.draw(open.number))
        .transpose()?
        .flatten();
    retired.retain(|item| open.iter().all(|draw| !draw.item_ids.contains(&item.id)));

    // The owner may have taken an item out because it must not be shown.
    let taken_out = store.retired_items()?;
    retired.retain(|item| !taken_out.contains(&item.id));
    let trees = store.pool_trees()?;
    let mut lines = String::new();
    let mut shown = Vec::new();
    for item in &retired {
        let leaf = tree::leaf(&item.salt, &item.line);
        let Some((proof, root)) = trees
            .iter()
            .find_map(|tree| Some((tree.proof(&leaf)?, tree.root())))
        else {
            continue;
        };
        let revealed = Revealed {
            row: item.line.clone(),
            salt: Sha256(item.salt),
            proof: proof.into_iter().map(Sha256).collect(),
            root: Sha256(root),
        };
        lines += &format!("{}\n", serde_json::to_string(&revealed)?);
        shown.push(item.id.as_str());
    }
    context.journal.commit(Private::Revealed(&shown))?;
    files::replace_public(out, lines.as_bytes())
        .with_context(|| format!("cannot write {}", out.display()))?;
    if shown.len() < retired.len() {
        tracing::warn!(
            "{} retired items are left out, as no logged root holds them",
            retired.len() - shown.len()
        );
    }
    Ok(shown.len())
}
