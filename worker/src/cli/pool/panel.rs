//! `pool panel`: measures the statistics that put a version's scores on the common scale.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use reax_rules::ModelRef;
use sealed_pools::{DrawSeed, Pool, Usage, panel_statistics};

use crate::cli::signals::until_done;
use crate::cli::{ConfigArg, print};
use crate::common::files;
use crate::exit;
use crate::jobs::model::runner::Questions;
use crate::owner::{OwnerContext, run_model};

const MIN_MODELS: usize = 3;
const MAX_LIST_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// The version's folder, which gets v51.panel.json
    #[arg(long)]
    dir: PathBuf,
    /// The stock models, one OWNER/NAME@REVISION a line; # starts a comment
    #[arg(long, value_name = "FILE")]
    models: PathBuf,
    /// How many draws each model answers
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=100))]
    draws: u64,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (desk, models) = (OwnerContext::open(&args.config)?, read_list(&args.models)?);
    let (paths, rules) = (
        desk.config.pool_paths().version_in(&args.dir),
        desk.config.rules_now(),
    );
    let out = paths.default_panel();
    if out.exists() {
        let why =
            "other statistics would rescale its scores, so move it away first if you mean that";
        return Err(exit::refused(anyhow!(
            "{} exists already; {why}",
            out.display()
        )));
    }
    let pool = Pool::load_unscaled(&paths, &rules.score).map_err(exit::refused)?;
    if desk.store.has_drawn_from(pool.version())? {
        return Err(exit::refused(anyhow!(
            "version {} has results on its present scale",
            pool.version()
        )));
    }
    // Counted only here, so that the draws overlap as little as they can.
    let (secret, mut usage, mut draws) = (rand::random(), Usage::new(), Vec::new());
    for number in 0..args.draws {
        let seed = DrawSeed::derive(&secret, "panel", number);
        let draw = pool
            .draw(&rules.draw, &usage, &HashSet::new(), i64::MAX, seed)
            .map_err(exit::refused)?;
        draw.items()
            .iter()
            .for_each(|item| usage.entry(item.id.clone()).or_default().count += 1);
        draws.push((Questions::of(draw.items()), draw));
    }

    let (questions, mut scores) = (Vec::from_iter(draws.iter().map(|it| &it.0)), Vec::new());
    for model in &models {
        let answering = run_model::answer(&desk.config, &desk.state, (model, None), &questions);
        let answers = until_done(answering)
            .with_context(|| format!("cannot run {model}"))
            .map_err(exit::host_fault)?;
        let own: Vec<_> = draws
            .iter()
            .zip(&answers)
            .map(|((_, draw), it)| draw.score(it))
            .collect();
        let mean = own.iter().map(|score| score.total).sum::<f64>() / own.len() as f64;
        tracing::info!("{model} scores {mean:.2}, unscaled");
        scores.push(own);
    }
    let text =
        panel_statistics(pool.version(), &scores).map_err(|why| exit::refused(anyhow!(why)))?;
    files::create_private(&out, text.as_bytes())
        .with_context(|| format!("cannot write {}:\n{text}", out.display()))?;
    print(text.trim_end())
}

fn read_list(path: &std::path::Path) -> anyhow::Result<Vec<ModelRef>> {
    let text = files::read_text(path, MAX_LIST_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let mut models = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let (line, place) = (
            line.split('#').next().unwrap_or(line).trim(),
            format!("{}:{number}", path.display()),
        );
        if !line.is_empty() {
            let model = line.parse().with_context(|| place.clone())?;
            ensure!(!models.contains(&model), "{place}: {model} is listed twice");
            models.push(model);
        }
    }
    ensure!(
        models.len() >= MIN_MODELS,
        "{} must list {MIN_MODELS} models or more",
        path.display()
    );
    Ok(models)
}
