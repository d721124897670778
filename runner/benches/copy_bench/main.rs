//! The copy benchmark, on folders that the fine-tune training script has written.
//!
//! It fails if a disguise is missed or changes the function, or if an honest pair is linked or
//! reviewed.
//! Without folders it runs on the small committed models.

mod population;
mod quick;
mod repack;
mod respell;
mod rewrite;
mod trials;
mod weights;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use population::Population;
use reax_rules::model::CopyFindings;
use reax_rules::model::copies::CopyRules;

/// One fine-tune of each group of three is disguised.
const GROUP: usize = 3;

#[derive(Parser)]
struct Args {
    /// Folders with a base and its fine-tunes. Cargo starts a benchmark in `runner/`
    populations: Vec<PathBuf>,
    /// Each byte of the secret key
    #[arg(long, default_value_t = 1, requires = "populations")]
    key: u8,
    /// Try only the disguises whose name holds this
    #[arg(long, default_value = "", requires = "populations")]
    only: String,
    /// Cargo passes this to every benchmark
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn main() -> Result<ExitCode> {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let args = Args::parse();
    let rules = CopyRules::default();
    reax_runner::ops::keep_freed_memory();
    if args.populations.is_empty() {
        quick::run();
    }
    let mut has_passed = true;
    for folder in &args.populations {
        let population = Population::read(folder, [args.key; 32])?;
        println!("\n{}", folder.display());
        has_passed &= honest(&population, &rules)? & disguised(&population, &rules, &args.only)?;
        under_noise(&population, &rules)?;
        beyond_disguises(&population, &rules)?;
    }
    Ok(if has_passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), figure| {
        (low.min(figure), high.max(figure))
    })
}

fn count<T>(all: &[T], holds: impl Fn(&T) -> bool) -> usize {
    all.iter().filter(|case| holds(case)).count()
}

fn honest(population: &Population, rules: &CopyRules) -> Result<bool> {
    let tunes = &population.tunes;
    let pairs = population.honest_pairs(rules);
    let changes = (0..tunes.len()).map(|tune| population.change_of(tune));
    println!(
        "{} fine-tunes ({} more at chance); accuracy {:.2?}; change of the weights {:.4?}",
        tunes.len(),
        population.at_chance,
        range(tunes.iter().map(|(tune, _)| tune.accuracy)),
        range(changes.collect::<Result<Vec<_>>>()?.into_iter()),
    );
    let checked = tunes
        .iter()
        .enumerate()
        .map(|(before, (_, seen))| population.check_copies(before, seen, rules));
    let checked = checked.collect::<Result<Vec<_>>>()?;
    let linked = count(&pairs, |pair| pair.is_linked);
    let reviewed = count(&pairs, |pair| pair.is_reviewed);
    println!(
        "{} pairs, {} on the same data: {linked} linked, {reviewed} for review; cosine {:.2?}; answers at least {:.2} apart",
        pairs.len(),
        count(&pairs, |pair| pair.has_same_data),
        range(pairs.iter().map(|pair| pair.cosine)),
        range(pairs.iter().map(|pair| pair.answer_distance)).0,
    );
    println!(
        "entered in turn, {} have any finding",
        count(&checked, |copies| *copies != CopyFindings::default())
    );
    Ok(linked + reviewed == 0)
}

fn disguised(population: &Population, rules: &CopyRules, only: &str) -> Result<bool> {
    println!(
        "disguise        tries  same function (worst)  by weights (least cosine, most gap)  near  by probes  on draws"
    );
    let mut has_passed = true;
    for disguise in trials::disguises().filter(|disguise| disguise.name.contains(only)) {
        let tunes = (0..population.tunes.len()).step_by(GROUP);
        let trials = tunes.map(|tune| population.try_disguise(tune, disguise, rules));
        let trials = trials.collect::<Result<Vec<_>>>()?;
        has_passed &= trials
            .iter()
            .all(|trial| trial.is_same_function && trial.found.by_weights);
        println!(
            "{:<16}{:>5}{:>13} ({:.1e}){:>19} ({:.3}, {:.4}){:>16}{:>11}{:>10}",
            disguise.name,
            trials.len(),
            count(&trials, |trial| trial.is_same_function),
            range(trials.iter().map(|trial| trial.largest_difference)).1,
            count(&trials, |trial| trial.found.by_weights),
            range(
                trials
                    .iter()
                    .flat_map(|trial| &trial.found.weights)
                    .map(|weights| weights.cosine)
            )
            .0,
            range(
                trials
                    .iter()
                    .flat_map(|trial| &trial.found.weights)
                    .map(|weights| weights.gap)
            )
            .1,
            count(&trials, |trial| trial.found.near),
            count(&trials, |trial| trial.found.by_answers),
            count(&trials, |trial| trial.twins_on_draws),
        );
    }
    Ok(has_passed)
}

/// Noise of several times a fine-tune's change, which also changes what the model computes.
fn under_noise(population: &Population, rules: &CopyRules) -> Result<()> {
    const SIZES: [f64; 6] = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0];
    for (name, part) in [("light", trials::LIGHT), ("whole", 1.0)] {
        let tunes = (0..population.tunes.len()).step_by(GROUP);
        let trials = tunes.map(|tune| population.try_noise(tune, part, &SIZES, rules));
        let trials = trials.collect::<Result<Vec<_>>>()?;
        let caught = |size: usize| count(&trials, |all| trials::is_linked_or_reviewed(&all[size]));
        println!(
            "{} {name} fine-tunes under noise of {SIZES:?} times their change: {:?} linked or reviewed",
            trials.len(),
            (0..SIZES.len()).map(caught).collect::<Vec<_>>(),
        );
    }
    Ok(())
}

/// Cases with no target, which show where the checks end. Each is entered after all the fine-tunes.
fn beyond_disguises(population: &Population, rules: &CopyRules) -> Result<()> {
    let Some((_, original)) = population.tunes.first() else {
        return Ok(());
    };
    let tunes = population.tunes.len();
    let merge = |other| {
        population.with_checker(tunes, &population.merge(0, other)?, rules, |checker| {
            (checker.looks_like_merge(), checker.finish())
        })
    };
    let merges = (1..tunes)
        .step_by(GROUP)
        .map(merge)
        .collect::<Result<Vec<_>>>()?;
    println!(
        "{} merges of two: {} named as merges, {} with any finding",
        merges.len(),
        count(&merges, |(is_named, _)| *is_named),
        count(&merges, |(_, copies)| *copies != CopyFindings::default()),
    );
    let mut cases = Vec::new();
    for percent in [10, 100] {
        let folder = population.folder.join(format!("child-{percent}"));
        cases.push((
            format!("trained on for {percent} %"),
            population.observer.see(&folder)?,
        ));
    }
    for (name, seen) in cases {
        let CopyFindings { parents, flags, .. } = population.check_copies(tunes, &seen, rules)?;
        let cosine = population
            .compare(original, &seen, rules)
            .weights
            .map_or(0.0, |weights| weights.cosine);
        println!(
            "{name}: cosine {cosine:.2}, {} parents, for review: {flags:?}",
            parents.len()
        );
    }
    Ok(())
}
