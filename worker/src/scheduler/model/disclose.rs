//! Discloses each winner's draws, if the rulebook asks for that.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use reax_common::files;
use reax_common::text::error_chain;
use reax_rules::Outcome;
use reax_rules::model::EntryId;
use reax_rules::owner::{Act, Order, OrderError};
use reax_store::StoreError;

use crate::pools::{DiscloseError, Prepared};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::seed_block::await_block;

const REASON: &str = "the rulebook asks for a disclosure after each crowning";
/// In `remote.dir`.
const FOLDER: &str = "disclosures";
const RETRY: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Disclose(#[from] DiscloseError),
    #[error(transparent)]
    Blocked(#[from] Cause),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot write {0}")]
    Write(PathBuf, #[source] std::io::Error),
}

#[derive(Default)]
pub struct Disclosures {
    last_failures: RefCell<BTreeMap<EntryId, Timestamp>>,
}

impl Disclosures {
    /// The latest winner counts as due until its file is there, so a kill after the order loses nothing.
    pub fn due(&self, context: &Context) -> Option<EntryId> {
        let config = context.config();
        let state = context.state();
        let now = context.clock.now();
        let waits = |entry: &EntryId| {
            let failed = self.last_failures.borrow().get(entry).copied();
            failed.is_some_and(|at| (SignedDuration::ZERO..RETRY).contains(&now.duration_since(at)))
        };
        let lacks_file = |entry| {
            state.model.holders().contains(&entry)
                && path_of(context, entry).is_some_and(|path| !path.exists())
        };
        let mut winners = state.winners_to_disclose(&config.rulebook);
        let due = winners
            .find(|&entry| !waits(&entry) && (state.is_undisclosed(entry) || lacks_file(entry)));
        due.filter(|_| config.shadow.is_none())
    }

    /// It decides nothing, so a failure is only logged.
    pub async fn disclose(&self, context: &Context, entry: EntryId) -> Result<(), Cause> {
        if let Err(failure) = disclose(context, entry).await {
            let uid = context.state().model.entries[&entry].commitment.uid;
            tracing::warn!(
                "cannot disclose the draws of UID {uid}: {}",
                error_chain(&failure)
            );
            (self.last_failures.borrow_mut()).insert(entry, context.clock.now());
        }
        Ok(())
    }
}

fn path_of(context: &Context, entry: EntryId) -> Option<PathBuf> {
    let state = context.state();
    let uid = state.model.entries.get(&entry)?.commitment.uid;
    let last = state.to_disclose(entry)?.0.pop()?;
    let name = format!("uid-{uid}-draw-{}.json", last.0);
    Some(context.config().remote.dir.join(FOLDER).join(name))
}

#[tracing::instrument(skip_all, fields(entry = entry.0))]
async fn disclose(context: &Context, entry: EntryId) -> Result<(), Failure> {
    let Some((_, block)) = context.state().to_disclose(entry) else {
        return Ok(());
    };
    let of_chain = await_block(context, block).await?;
    let state = context.state();
    // The entry may have changed meanwhile.
    let is_current = state.to_disclose(entry).is_some_and(|due| due.1 == block);
    let Some(path) = path_of(context, entry).filter(|_| is_current) else {
        return Ok(());
    };
    let block_hash = state
        .disclosed_hash(entry, block)
        .unwrap_or(of_chain.as_str());
    let Prepared {
        file,
        order: disclosed,
    } = context.with_pools(|pools| pools.disclose(&context.secret, &state, entry, block_hash))?;
    drop(state);
    let order = Order {
        act: Act::Disclose(disclosed.clone()),
        reason: REASON.into(),
    };
    let block = context.store().highest_block()?;
    context.commit_outcome(&Outcome::Order { order, block })?;
    if context.state().disclosure_of(entry, &disclosed.draws) != Some(&disclosed) {
        return Err(DiscloseError::from(OrderError::OtherDisclosure).into());
    }
    files::replace_public(&path, serde_json::json!(file).to_string().as_bytes())
        .map_err(|error| Failure::Write(path.clone(), error))?;
    tracing::info!("wrote the disclosure {}", path.display());
    Ok(())
}
