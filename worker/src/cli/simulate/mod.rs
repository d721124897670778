//! The `simulate` command: what a rulebook means for entries, and which one would serve them better.

mod advice;
mod assumptions;
mod summary;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use reax_common::files;

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use crate::exit;
use crate::owner::OwnerContext;
use crate::owner::simulate::{
    Attempts, Goal, PastLoad, Scenario, Studied, advise, past_load, simulation_page, study, trade,
};
use assumptions::{Assumed, AssumptionArgs};

const MAX_GAINS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Print the rulebook version that reaches --power with the longest pool life
    #[arg(long, conflicts_with = "json")]
    advise: bool,
    /// The share of entries that are 3 points better, and should be crowned
    #[arg(long, requires = "advise", default_value_t = 0.85)]
    power: f64,
    /// The longest median wait for a first result that the advice may cost
    #[arg(
        long,
        requires = "advise",
        value_name = "HOURS",
        default_value_t = 24.0
    )]
    max_wait_hours: f64,
    /// Also draw the power, and what it costs, on a page in this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// True gains over the champion, in points
    #[arg(
        long,
        value_delimiter = ',',
        allow_hyphen_values = true,
        default_value = "1,2,3,4,5,7"
    )]
    gains: Vec<f64>,
    /// Attempts at each of these gains
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    attempts: u32,
    /// Attempts by an entry that is exactly as good as the champion
    #[arg(long, default_value_t = 4000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    null_attempts: u32,
    #[command(flatten)]
    assumptions: AssumptionArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.check()?;
    let config = args.config.load()?;
    let has_store = config.store_path().exists();
    let worker = has_store.then(|| OwnerContext::open(config.clone()));
    let worker = worker.transpose()?;
    let past = match &worker {
        Some(worker) if args.advise => past_load(worker),
        _ => PastLoad::default(),
    };
    let assumed = args.assumptions.resolve(&config, &past)?;
    let present = Scenario::new(&config, worker.as_ref(), assumed.assumptions())?;
    let attempts = Attempts {
        gains: args.gains,
        at_each_gain: args.attempts,
        at_no_gain: args.null_attempts,
    };

    let mut studies = Vec::new();
    if args.advise {
        let goal = Goal {
            power: args.power,
            max_wait_h: args.max_wait_hours,
        };
        for Assumed {
            flag,
            value,
            source,
        } in assumed.inputs()
        {
            eprintln!("Assumed: {flag} {value:.3} ({source})");
        }
        let advice = advise(&present, &goal)?;
        advice::report(&config, &assumed, &present, &advice, &goal)?;
        if args.html.is_some() {
            for (name, scenario) in [("present", present.clone()), ("advised", advice.scenario)] {
                studies.push((name, study(&scenario.quick(0.0), &attempts)?, scenario));
            }
        }
    } else {
        let study = study(&present, &attempts)?;
        match args.json {
            true => print_json(&study)?,
            false => print(summary::summary(&study))?,
        }
        studies.push(("present", study, present.clone()));
    }
    let Some(path) = &args.html else {
        return Ok(());
    };
    let studied = studies.iter().map(|(name, study, scenario)| Studied {
        name,
        scenario,
        study,
    });
    let page = simulation_page(&present, &Vec::from_iter(studied), &trade(&present));
    files::replace_public(path, page.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
        .map_err(exit::host_fault)
}

impl Args {
    fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.gains.len() <= MAX_GAINS && self.gains.iter().all(|gain| gain.abs() <= 20.0),
            "--gains must be at most {MAX_GAINS} numbers from -20 to 20"
        );
        ensure!(
            (0.1..=0.99).contains(&self.power),
            "--power must be from 0.1 to 0.99"
        );
        ensure!(
            (0.1..=168.0).contains(&self.max_wait_hours),
            "--max-wait-hours must be from 0.1 to 168"
        );
        // The page takes minutes, so a wrong path is refused first.
        if let Some(path) = &self.html {
            ensure!(!path.is_dir(), "--html must name a file, not a folder");
            files::temporary_beside(path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}
