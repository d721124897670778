//! The `rules` command: shows what an edit of the rulebook would change.

use std::path::PathBuf;

use reax_common::text::sanitize;

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use crate::config::Config;
use crate::owner::{RulesChange, rules_diff};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Compare a config's rulebook with the one in the public log. It changes nothing
    Diff {
        /// An edited copy of the config [default: the config itself]
        file: Option<PathBuf>,
        #[arg(long)]
        json: bool,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Command::Diff { file, json } = args.command;
    let context = args.config.open()?;
    let edited = Config::load(&file.unwrap_or(args.config.config))?.rulebook;
    match rules_diff(&context, &edited)? {
        changes if json => print_json(&changes),
        changes if changes.is_empty() => print("It would change nothing."),
        changes => {
            let lines = changes
                .iter()
                .flat_map(|change| change_lines(change, change.from <= context.now));
            lines.map(|line| sanitize(&line)).try_for_each(print)
        }
    }
}

fn change_lines(change: &RulesChange, is_at_once: bool) -> Vec<String> {
    let mut lines = vec![match is_at_once {
        true => "From the worker's next start:".into(),
        false => format!("From {:.0}:", change.from),
    }];
    lines.extend(
        change
            .settings
            .is_empty()
            .then(|| "  the logged rules hold again".into()),
    );
    for setting in &change.settings {
        lines.push(format!(
            "  {}: {} -> {}",
            setting.name, setting.logged, setting.edited
        ));
    }
    for entry in &change.entries {
        lines.push(format!(
            "  UID {} ({}): {}",
            entry.uid, entry.submission, entry.effect
        ));
    }
    for share in &change.shares {
        lines.push(format!(
            "  UID {}'s share: {:.3} % -> {:.3} %",
            share.uid,
            100.0 * share.logged,
            100.0 * share.edited
        ));
    }
    lines.extend(change.draws_left.map(|draws| match draws {
        0 => "  Warning: the pool could not supply one draw.".into(),
        _ => format!("  The pool would have {draws} draws left."),
    }));
    if change.needs_confirmation {
        lines.push(
            "  It would end the engine title, so it waits for `reax-worker confirm rulebook`."
                .into(),
        );
    }
    lines
}
