//! The `engine-eval` command, also installed as `reax-engine-eval`. It has upstream's flags.

mod args;
mod items;
mod line;
mod prepare;
mod table;

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use reax_jobs::engine::{Mode, Source, read_holdout};
use reax_rules::Hotkey;
use reax_rules::engine::{EngineRules, Track};

use super::output::print;
use super::signals::until_done;
use crate::exit;
use crate::miner::engine_eval::{EngineOutcome, EnginePlan, require_clean};
use args::{Args, DEFAULT_TRACK, engine_rules};

const EXIT_HELP: &str = "Exit codes: 0 whatever the verdicts, 1 a bad value, missing weights or, \
    with --strict, a candidate that is not valid; 2 bad usage.";

/// Measure engine images against the reference, as the worker does
#[derive(clap::Parser)]
#[command(name = "reax-engine-eval", version, after_help = EXIT_HELP)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub struct EngineEval {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    args: Option<Args>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Fetch and verify a track's snapshots and reference images, and print the --weights value
    Prepare(prepare::Args),
    /// Write the public items that the reference is checked on, one request a line, to profile on
    Items(items::Args),
}

pub fn run(command: EngineEval) -> anyhow::Result<()> {
    let args = match command.command {
        Some(Command::Prepare(args)) => return prepare::run(args),
        Some(Command::Items(args)) => return items::run(args),
        None => command.args.context("name a --candidate")?,
    };
    if args.track.is_none() {
        tracing::warn!(
            "using the default track, {DEFAULT_TRACK}, which is retired on the subnet; for the \
             live one, give --track dm-all"
        );
    }
    let rules = engine_rules(args.config.as_deref())?;
    let track = args.track_choice().find(&rules)?;
    let plan = plan(&args, args.rules(rules), track).map_err(exit::refused)?;
    let mut summary = line::header(&plan);
    if plan.track.is_composite() {
        eprintln!("{summary}");
    }
    let mut results = Vec::new();
    let outcomes = until_done(plan.evaluate_all(|outcome| {
        eprintln!("{}", table::table(outcome, &plan.track));
        print(results.push_mut(line::line(outcome, &plan.track)))?;
        args.dump
            .iter()
            .try_for_each(|folder| dump(outcome, folder))
            .map_err(exit::refused)
    }))?;
    if let Some(path) = &args.out {
        line::extend(&mut summary, line::references(&plan));
        summary["results"] = results.into();
        let written = std::fs::write(path, format!("{summary:#}\n"));
        written
            .with_context(|| format!("cannot write {}", path.display()))
            .map_err(exit::refused)?;
    }
    if args.strict {
        require_clean(&outcomes)?;
    }
    Ok(())
}

fn dump(outcome: &EngineOutcome, folder: &Path) -> anyhow::Result<()> {
    for part in &outcome.report.parts {
        let path = folder.join(format!(
            "{:.12}-{}.jsonl",
            outcome.candidate.digest.as_str(),
            part.model
        ));
        let lines: String = part
            .worst
            .iter()
            .map(|worst| format!("{}\n", line::worst_item(worst)))
            .collect();
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, lines));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        tracing::info!("the worst items are in {}", path.display());
    }
    Ok(())
}

fn plan(args: &Args, rules: EngineRules, mut track: Track) -> anyhow::Result<EnginePlan> {
    let mode = if args.official {
        Mode::Official
    } else {
        Mode::Preview
    };
    let overridden = args.track_choice().amend(&mut track)?;
    let models = args
        .models
        .as_deref()
        .map(|names| track.declared(Some(names)))
        .transpose();
    let models = models.map_err(|cause| anyhow!("--models: {cause}"))?;
    let candidate = |text: &String| {
        text.parse()
            .with_context(|| format!("--candidate {text:?}"))
    };
    let bar = |text: &String| {
        text.parse()
            .ok()
            .filter(|bar: &f64| bar.is_finite() && *bar > 0.0)
    };
    let folder = args
        .out
        .as_deref()
        .and_then(Path::parent)
        .filter(|parent| !parent.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(Path::is_dir),
        "--out: its folder does not exist"
    );
    Ok(EnginePlan {
        mode,
        host: args.host(&track, models.as_deref())?,
        candidates: args
            .candidate
            .iter()
            .map(candidate)
            .collect::<Result<_, _>>()?,
        hotkey: args
            .hotkey
            .clone()
            .map(Hotkey::try_from)
            .transpose()
            .context("--hotkey")?,
        holdout: args
            .holdout
            .as_deref()
            .map(|path| read_holdout(path, mode).context("--holdout"))
            .transpose()?,
        source: args.source.as_deref().map(Source::read).transpose()?,
        bar: args
            .bar
            .as_ref()
            .map(|text| bar(text).context("--bar must be a positive number"))
            .transpose()?,
        seed: args
            .seed
            .as_deref()
            .map(str::parse)
            .transpose()
            .context("--seed must be a whole number")?,
        rules,
        track,
        overridden,
        models,
    })
}
