//! The `[[rulebook]]` versions of `worker.toml`, and how they combine with those in the log.

use jiff::{SignedDuration, Timestamp};
use reax_rules::{Rulebook, State};
use reax_store::{Store, StoreError};
use toml::{Table, Value};

pub const RULEBOOK: &str = "rulebook";

/// Gives each version the settings that it leaves out, from the version before it.
pub fn inherit(config: &mut Table) {
    let versions = config.get_mut(RULEBOOK).and_then(Value::as_array_mut);
    let mut so_far = Table::new();
    for version in versions
        .into_iter()
        .flatten()
        .filter_map(Value::as_table_mut)
    {
        so_far.remove("starts");
        merge(&mut so_far, std::mem::take(version));
        version.clone_from(&so_far);
    }
}

/// A list is replaced whole.
fn merge(settings: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (settings.get_mut(&key), change) {
            (Some(Value::Table(inner)), Value::Table(changes)) => merge(inner, changes),
            (_, change) => {
                settings.insert(key, change);
            }
        }
    }
}

/// The rulebook to decide by: the logged one up to `now`, and the configured one from then on. An edit
/// never reaches the open draw.
pub fn effective_rulebook(
    configured: &Rulebook,
    store: &Store,
    state: &State,
    now: Timestamp,
) -> Result<Rulebook, StoreError> {
    let Some(logged) = store.logged_rulebook()? else {
        return Ok(configured.clone());
    };
    let open_draw = state.model.open_draw.as_ref();
    let after_opening = open_draw.map(|draw| draw.opened + SignedDuration::from_nanos(1));
    Ok(logged.amended(configured, now.max(after_opening.unwrap_or(now))))
}
