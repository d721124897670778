//! The copy benchmark, on folders that `scripts/fixtures/train_fine_tunes.py` has written.
//!
//! Exits 1 if a disguise is missed or changes the function, or if an honest pair is linked.

mod population;
#[cfg(test)]
mod quick;
mod repack;
mod rewrite;
mod trials;
mod weights;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use population::Population;
use reax_rules::Lineage;
use reax_rules::copies::CopyRules;

/// One fine-tune of each group of three is disguised.
const GROUP: usize = 3;

#[derive(Parser)]
struct Args {
    #[arg(required = true)]
    populations: Vec<PathBuf>,
    /// Each byte of the secret key
    #[arg(long, default_value_t = 1)]
    key: u8,
    /// Try only the disguises whose name holds this
    #[arg(long, default_value = "")]
    only: String,
}

fn main() -> Result<ExitCode> {
    let (args, rules) = (Args::parse(), CopyRules::default());
    reax_runner::ops::keep_freed_memory();
    let mut has_passed = true;
    for folder in &args.populations {
        let population = Population::read(folder, [args.key; 32])?;
        println!("\n{}", folder.display());
        has_passed &= honest(&population, &rules)? & disguised(&population, &rules, &args.only)?;
        beyond_disguises(&population, &rules)?;
    }
    Ok(if has_passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), it| {
        (low.min(it), high.max(it))
    })
}

fn count<T>(all: &[T], holds: impl Fn(&T) -> bool) -> usize {
    all.iter().filter(|it| holds(it)).count()
}

fn honest(population: &Population, rules: &CopyRules) -> Result<bool> {
    let (tunes, pairs) = (&population.tunes, population.honest_pairs(rules));
    let changes = (0..tunes.len()).map(|tune| population.change_of(tune));
    println!(
        "{} fine-tunes ({} more at chance); accuracy {:.2?}; change of the weights {:.4?}",
        tunes.len(),
        population.at_chance,
        range(tunes.iter().map(|(tune, _)| tune.accuracy)),
        range(changes.collect::<Result<Vec<_>>>()?.into_iter()),
    );
    let traced = tunes
        .iter()
        .enumerate()
        .map(|(before, (_, seen))| population.trace(before, seen, rules));
    let traced = traced.collect::<Result<Vec<_>>>()?;
    let linked = count(&pairs, |it| it.is_linked);
    println!(
        "{} pairs, {} on the same data: {linked} linked, {} for review; cosine {:.2?}; answers at least {:.2} apart",
        pairs.len(),
        count(&pairs, |it| it.has_same_data),
        count(&pairs, |it| it.is_reviewed),
        range(pairs.iter().map(|it| it.cosine)),
        range(pairs.iter().map(|it| it.answer_distance)).0,
    );
    println!(
        "entered in turn, {} have any finding",
        count(&traced, |it| *it != Lineage::default())
    );
    Ok(linked == 0)
}

fn disguised(population: &Population, rules: &CopyRules, only: &str) -> Result<bool> {
    println!(
        "disguise        tries  same function (worst)  by weights (least cosine, most gap)  near  by probes  on draws"
    );
    let mut has_passed = true;
    for disguise in trials::disguises().filter(|it| it.name.contains(only)) {
        let tunes = (0..population.tunes.len()).step_by(GROUP);
        let trials = tunes.map(|tune| population.try_disguise(tune, disguise, rules));
        let trials = trials.collect::<Result<Vec<_>>>()?;
        has_passed &= trials
            .iter()
            .all(|it| it.is_same_function && it.found.by_weights);
        println!(
            "{:<16}{:>5}{:>13} ({:.1e}){:>19} ({:.3}, {:.4}){:>16}{:>11}{:>10}",
            disguise.name,
            trials.len(),
            count(&trials, |it| it.is_same_function),
            range(trials.iter().map(|it| it.largest_difference)).1,
            count(&trials, |it| it.found.by_weights),
            range(
                trials
                    .iter()
                    .flat_map(|it| &it.found.weights)
                    .map(|it| it.cosine)
            )
            .0,
            range(
                trials
                    .iter()
                    .flat_map(|it| &it.found.weights)
                    .map(|it| it.gap)
            )
            .1,
            count(&trials, |it| it.found.near),
            count(&trials, |it| it.found.by_answers),
            count(&trials, |it| it.twins_on_draws),
        );
    }
    Ok(has_passed)
}

/// Cases with no target, which show where the checks end. Each is entered after all the fine-tunes.
fn beyond_disguises(population: &Population, rules: &CopyRules) -> Result<()> {
    let Some(((first, original), tunes)) = population
        .tunes
        .first()
        .map(|it| (it, population.tunes.len()))
    else {
        return Ok(());
    };
    let merge = |other| population.trace(tunes, &population.merge(0, other)?, rules);
    let merges = (1..tunes)
        .step_by(GROUP)
        .map(merge)
        .collect::<Result<Vec<_>>>()?;
    println!(
        "{} merges of two: {} named as merges, {} with any finding",
        merges.len(),
        count(&merges, |it| it
            .oddities
            .iter()
            .any(|oddity| oddity.contains("merge"))),
        count(&merges, |it| *it != Lineage::default()),
    );
    let mut cases = Vec::new();
    for times in [1.0, 3.0] {
        let mut weights = population.weights(&first.name, 0)?;
        repack::add_noise(&mut weights, times * population.change_of(0)?)?;
        cases.push((
            format!("noise of {times} times the change"),
            population.see(&weights)?,
        ));
    }
    for percent in [10, 100] {
        let folder = population.folder.join(format!("child-{percent}"));
        cases.push((
            format!("trained on for {percent} %"),
            population.observer.see(&folder)?,
        ));
    }
    for (name, seen) in cases {
        let Lineage {
            parents, oddities, ..
        } = population.trace(tunes, &seen, rules)?;
        let cosine = population
            .compare(original, &seen, rules)
            .weights
            .map_or(0.0, |it| it.cosine);
        println!(
            "{name}: cosine {cosine:.2}, {} parents, for review: {oddities:?}",
            parents.len()
        );
    }
    Ok(())
}
