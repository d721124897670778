//! Imports upstream's two state files, and exports ours in the same format.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, anyhow};
use jiff::Timestamp;
use reax_common::files;
use reax_rules::State;
use reax_rules::upstream::{ENGINES_FILE, MODELS_FILE, Takeover};
use reax_store::{Access, Commit, Journal, Store};

use super::state_files::{UpstreamFiles, fields_left_out};
use crate::config::{Config, paths};
use crate::exit;
use crate::publish::{apply_holds, drafts, spare_upstreams, with_time};
use crate::scheduler::note_time;

pub struct Imported {
    pub takeover: Takeover,
    /// Each file's fields that are not taken.
    pub fields_left_out: Vec<(&'static str, BTreeSet<String>)>,
}

/// `shadow` is the config of a worker that has run in shadow. Upstream has not counted its uses of items.
pub fn import_state(
    config: &Config,
    from: &Path,
    shadow: Option<&Config>,
    is_dry_run: bool,
) -> anyhow::Result<Imported> {
    let now = Timestamp::now();
    let _lock = paths::lock_worker(config)?;
    if Store::open_read_only(&config.store_path())?.state()? != State::default() {
        return Err(exit::refused(anyhow!(
            "this worker has entries already; import into a fresh `init`"
        )));
    }
    let upstream = UpstreamFiles::read(from)?;
    let rules = config.rulebook.at(now);
    let mut takeover = upstream.take_over(rules, now)?;
    if let Some(shadow) = shadow {
        for (item, uses) in Store::open_read_only(&shadow.store_path())?.own_usage()? {
            let count = takeover.item_uses.entry(item).or_default();
            *count = count.saturating_add(uses.count);
        }
    }
    let fields_left_out = fields_left_out(from)?;
    if !is_dry_run {
        let access = Access::Signing(paths::read_signer(config)?);
        let mut journal = Journal::open(&config.store_path(), access)?;
        note_time(&mut journal, now)?;
        journal.commit(Commit::Import {
            at: now,
            rules,
            takeover: &takeover,
        })?;
    }
    for (name, is_absent) in [
        (MODELS_FILE, upstream.models.is_none()),
        (ENGINES_FILE, upstream.engines.is_none()),
    ] {
        if is_absent {
            tracing::warn!("there is no {name}, so that track starts empty");
        }
    }
    Ok(Imported {
        takeover,
        fields_left_out,
    })
}

/// Writes neither file if one of them is refused. `on_written` gets each file's path.
pub fn export_state(
    config: &Config,
    to: &Path,
    mut on_written: impl FnMut(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let now = Timestamp::now();
    let keys = paths::read_signer(config)?.keyring();
    let state = Store::open_read_only(&config.store_path())?.verified_state(&keys)?;
    let drafts = drafts(&state, config, now);
    for name in drafts.keys() {
        spare_upstreams(&to.join(name)).map_err(exit::refused)?;
    }
    apply_holds(config, &state).map_err(exit::host_fault)?;
    for (name, draft) in drafts {
        let path = to.join(name);
        files::replace_public(&path, with_time(&draft, now.as_second()).as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        on_written(&path)?;
    }
    Ok(())
}
