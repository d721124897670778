//! Measures the statistics that put a version's scores on the common scale.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use reax_common::files;
use reax_jobs::model::Questions;
use reax_rules::ModelRef;
use sealed_pools::{Draw, DrawError, DrawRules, DrawSeed, Pool, Usage, panel_statistics};

use crate::exit;
use crate::owner::context::OwnerContext;
use crate::owner::run_model::run_model;

const MIN_MODELS: usize = 3;

const MAX_LIST_BYTES: usize = 64 << 10;

/// Has the listed models answer some draws of the version in `dir`. Writes the statistics there, and gives their text.
pub async fn measure_panel(
    context: &OwnerContext,
    dir: &Path,
    model_list: &Path,
    draw_count: u64,
) -> anyhow::Result<String> {
    let models = read_list(model_list)?;
    let paths = context.config.pool_paths().version_in(dir);
    let rules = context.rules();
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
    if context.store().has_drawn_from(pool.version())? {
        return Err(exit::refused(anyhow!(
            "version {} has results on its present scale",
            pool.version()
        )));
    }

    let draws = panel_draws(&pool, &rules.draw, draw_count).map_err(exit::refused)?;
    let questions: Vec<_> = draws
        .iter()
        .map(|draw| Questions::of(draw.items()))
        .collect();
    let questions: Vec<_> = questions.iter().collect();
    let mut scores = Vec::new();
    for model in &models {
        let answers = run_model(&context.config, &context.state, model, None, &questions).await;
        let answers = answers
            .with_context(|| format!("cannot run {model}"))
            .map_err(exit::host_fault)?;
        let own: Vec<_> = draws
            .iter()
            .zip(&answers)
            .map(|(draw, answers)| draw.score(answers))
            .collect();
        let mean = own.iter().map(|score| score.total).sum::<f64>() / own.len() as f64;
        tracing::info!("{model} scores {mean:.2}, unscaled");
        scores.push(own);
    }
    let text = panel_statistics(pool.version(), &scores).map_err(exit::refused)?;
    files::create_private(&out, text.as_bytes())
        .with_context(|| format!("cannot write {}:\n{text}", out.display()))?;
    Ok(text)
}

/// Their uses are counted only here, so that they overlap as little as they can.
fn panel_draws(pool: &Pool, rules: &DrawRules, count: u64) -> Result<Vec<Draw>, DrawError> {
    let secret = rand::random();
    let mut usage = Usage::new();
    let mut draws = Vec::new();
    for number in 0..count {
        let seed = DrawSeed::derive(&secret, "panel", number);
        let draw = pool.draw(rules, &usage, &HashSet::new(), i64::MAX, seed)?;
        for item in draw.items() {
            usage.entry(item.id.clone()).or_default().count += 1;
        }
        draws.push(draw);
    }
    Ok(draws)
}

fn read_list(path: &std::path::Path) -> anyhow::Result<Vec<ModelRef>> {
    let text = files::read_text(path, MAX_LIST_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let mut models = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let line = line.split('#').next().unwrap_or(line).trim();
        let place = format!("{}:{number}", path.display());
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
