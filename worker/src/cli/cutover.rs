//! `import-state` and `export-state`: from upstream's two files, and to them.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::remote::{ENGINES_FILE, MODELS_FILE, Takeover, take_over};
use reax_rules::{EntryId, State};

use super::owner::home_exit;
use super::{ConfigArg, print};
use crate::common::files;
use crate::common::text::sanitize;
use crate::config::paths;
use crate::exit;
use crate::publish::{drafts, spare_upstreams, with_time};
use crate::store::{Addition, Private, Store, Trail};
use crate::upstream::UpstreamFiles;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// Upstream's state folder. Stop its worker first
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// Say what would be taken over, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn import(args: ImportArgs) -> anyhow::Result<()> {
    let (config, now) = (args.config.load()?, Timestamp::now());
    let _lock = paths::lock(&config).map_err(home_exit)?;
    let mut store = Store::open(&config.store_path())?;
    if store.state()? != State::default() {
        return Err(exit::refused(anyhow!(
            "this worker has entries already; import into a fresh `init`"
        )));
    }
    let UpstreamFiles { models, engines } = UpstreamFiles::read(&args.from)?;
    let rules = config.rulebook.at(now);
    let takeover =
        take_over(models.as_ref(), engines.as_ref(), rules, now).map_err(anyhow::Error::msg)?;
    if !args.dry_run {
        let mut trail = Trail::open(&store, paths::read_signing_key(&config).map_err(home_exit)?)?;
        let (events, records) = (&takeover.events, &[Record::import(&takeover.events)]);
        let addition = Addition {
            at: now,
            rules,
            events,
            records,
            private: Private::Takeover(&takeover),
        };
        trail
            .append(&mut store, addition)
            .map_err(exit::host_fault)?;
    }
    let absent = [
        (MODELS_FILE, models.is_none()),
        (ENGINES_FILE, engines.is_none()),
    ];
    absent
        .iter()
        .filter(|it| it.1)
        .for_each(|(name, _)| tracing::warn!("there is no {name}, so that track starts empty"));
    print(if args.dry_run {
        "Would take over:"
    } else {
        "Took over:"
    })?;
    print(summary(&takeover))
}

fn summary(takeover: &Takeover) -> String {
    let mut state = State::default();
    takeover
        .events
        .iter()
        .for_each(|(at, event)| state.apply(*at, event));
    let or_none = |names: Vec<String>, between| {
        Some(names.join(between))
            .filter(|it| !it.is_empty())
            .unwrap_or("none".into())
    };
    let uids = |ids: &[EntryId]| {
        or_none(
            ids.iter()
                .map(|id| format!("UID {}", state.entries[id].commitment.uid))
                .collect(),
            " and ",
        )
    };
    let places = state
        .former_titles
        .iter()
        .rev()
        .take(2)
        .map(|title| uids(&title.holders));
    let engines = &state.engine;
    let champion = engines
        .champion()
        .map(|(_, entry)| format!("UID {}", entry.commitment.uid));
    format!(
        "  Models: {}. Title: {}. Former places: {}.\n  Engines: {}. Title: {}. Former champions: {}.\n  \
         Items with a use count: {}.\n  Tracks left out: {}.",
        state.entries.len(),
        uids(state.holders()),
        or_none(places.collect(), "; "),
        engines.entries.len(),
        champion.unwrap_or("none".into()),
        engines.former_champions().count(),
        takeover.item_uses.len(),
        sanitize(&or_none(takeover.left_out.clone(), ", ")),
    )
}

pub fn export(args: ExportArgs) -> anyhow::Result<()> {
    let (config, now) = (args.config.load()?, Timestamp::now());
    let state = Store::open_read_only(&config.store_path())?.state()?;
    drafts(&state, &config, now)
        .into_iter()
        .try_for_each(|(name, draft)| {
            let (path, text) = (args.to.join(name), with_time(&draft, now.as_second()));
            spare_upstreams(&path).map_err(exit::refused)?;
            files::replace_public(&path, text.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
            print(format_args!("wrote {}", path.display()))
        })
}
