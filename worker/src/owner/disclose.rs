//! Writes what a third party needs to compute an entry's scores again.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reax_common::files;
use reax_rules::model::EntryId;
use reax_rules::owner::{Act, Disclosed, OrderError, Subject};

use super::context::OwnerContext;
use super::orders::Proposal;
use crate::chain::open_chain;
use crate::config::paths;
use crate::exit;
use crate::pools::{DiscloseError, Prepared};

const POLL: Duration = Duration::from_secs(2);

/// The file is written only once its items are retired. A second call writes the same file.
pub async fn disclose_entry(
    context: &mut OwnerContext,
    entry: &str,
    reason: &str,
    to: &Path,
) -> anyhow::Result<Disclosed> {
    let Subject::Model(entry) = context.find(entry)? else {
        bail!("a timing cannot be disclosed; anyone can measure the image with `reax-engine-eval`");
    };
    if to.exists() {
        let taken = anyhow!("{} exists already; choose another", to.display());
        return Err(exit::refused(taken));
    }
    let cannot_write = || format!("cannot write {}", to.display());
    // Made now, so that a bad path costs no item.
    let mut out = files::temporary_beside(to).with_context(cannot_write)?;
    let block_hash = block_hash(context, entry).await?;
    let secret = paths::read_secret(&context.config)?;
    let prepared = (context.pools()).disclose(&secret, &context.state, entry, &block_hash);
    let Prepared { file, order } = prepared.map_err(|error| match error {
        DiscloseError::Store(error) => error.into(),
        error => exit::refused(error),
    })?;
    if context.state.disclosure_of(entry, &order.draws).is_none() {
        Proposal::new(context, Act::Disclose(order.clone()), reason)?.give(context, false)?;
    }
    if (context.store().state()?).disclosure_of(entry, &order.draws) != Some(&order) {
        return Err(exit::refused(anyhow!(
            "the order that retires the items is queued; run this again once `run` has carried it out"
        )));
    }
    let mut write = || {
        out.write_all(serde_json::json!(file).to_string().as_bytes())?;
        out.as_file()
            .set_permissions(Permissions::from_mode(0o644))?;
        out.as_file().sync_all()
    };
    write()
        .with_context(cannot_write)
        .map_err(exit::host_fault)?;
    out.persist(to).with_context(cannot_write)?;
    Ok(order)
}

async fn block_hash(context: &OwnerContext, entry: EntryId) -> anyhow::Result<String> {
    let due = context.state.to_disclose(entry);
    let (_, block) = due.ok_or_else(|| exit::refused(OrderError::NothingToDisclose))?;
    if let Some(hash) = context.state.disclosed_hash(entry, block) {
        return Ok(hash.into());
    }
    let chain = open_chain(&context.config.chain);
    loop {
        match chain
            .finalised_hash(block)
            .await
            .map_err(exit::host_fault)?
        {
            Some(hash) => return Ok(hash.as_str().into()),
            None => tracing::info!("waiting until block {block} is final"),
        }
        tokio::time::sleep(POLL).await;
    }
}
