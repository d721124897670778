//! The `import-state` and `export-state` commands, for upstream's two state files.

use std::path::PathBuf;

use reax_common::text::sanitize;
use reax_rules::model::EntryId;
use reax_rules::upstream::Takeover;

use super::config_arg::ConfigArg;
use super::output::print;
use crate::config::Config;
use crate::upstream::{export_state, import_state, state_after};

#[derive(clap::Args)]
pub struct ImportArgs {
    /// Upstream's state folder. Stop its worker first
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// The config of a worker that has run in shadow, whose uses of items then count too. Stop it first
    #[arg(long, value_name = "FILE")]
    shadow_config: Option<PathBuf>,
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
    let config = args.config.load()?;
    let shadow = args
        .shadow_config
        .as_deref()
        .map(Config::load)
        .transpose()?;
    let imported = import_state(&config, &args.from, shadow.as_ref(), args.dry_run)?;
    print(if args.dry_run {
        "Would take over:"
    } else {
        "Took over:"
    })?;
    print(summary(&imported.takeover))?;
    for (file, fields) in &imported.fields_left_out {
        for field in fields {
            print(format_args!("  Not taken from {file}: {}", sanitize(field)))?;
        }
    }
    Ok(())
}

fn summary(takeover: &Takeover) -> String {
    let state = state_after(takeover);
    let or_none = |names: Vec<String>, between| {
        Some(names.join(between))
            .filter(|joined| !joined.is_empty())
            .unwrap_or("none".into())
    };
    let uids = |ids: &[EntryId]| {
        or_none(
            ids.iter()
                .map(|id| format!("UID {}", state.model.entries[id].commitment.uid))
                .collect(),
            " and ",
        )
    };
    let places = state
        .model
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
        state.model.entries.len(),
        uids(state.model.holders()),
        or_none(places.collect(), "; "),
        engines.entries.len(),
        champion.unwrap_or("none".into()),
        engines.former_champions().count(),
        takeover.item_uses.len(),
        sanitize(&or_none(takeover.left_out.clone(), ", ")),
    )
}

pub fn export(args: ExportArgs) -> anyhow::Result<()> {
    export_state(&args.config.load()?, &args.to, |path| {
        print(format_args!("wrote {}", path.display()))
    })
}
