//! Measures `pool health` on planted cases: `pool_health ITEMS_PER_TYPE DRAWS [SEED]`.
//!
//! It makes a worker's folder with a generated pool and a history of answers. It prints how many cases
//! of each kind are found, the false alarms, and the time beside that of only reading the same files.

#[path = "../../tests/gallery/planted.rs"]
mod planted;

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Context;
use reax_worker::config::{Config, FILE_NAME, paths};
use reax_worker::owner::{OwnerContext, pool_health};
use sealed_pools::health::{HealthReport, Symptom, disagreement};
use sealed_pools::{DrawSeed, GenerateOptions, Pool, generate_pool};

use planted::{Plan, Sickness};

/// This many pairs of later models show whether the items that are called too easy or too hard are so.
const LATER_PAIRS: u32 = 5;

fn main() -> anyhow::Result<()> {
    let argument = |place| std::env::args().nth(place);
    let usage = "usage: pool_health ITEMS_PER_TYPE DRAWS [SEED]";
    let plan = Plan {
        draws: argument(2).context(usage)?.parse()?,
        seed: argument(3).map_or(Ok(1), |seed| seed.parse())?,
    };
    let size = GenerateOptions {
        items_per_type: argument(1).context(usage)?.parse()?,
        v4_items: 6000,
        seed: Some(plan.seed),
    };
    let dir = tempfile::tempdir()?;
    paths::init(dir.path())?;
    std::fs::write(dir.path().join("secret"), format!("{:064x}", plan.seed))?;
    let config = Config::load(&dir.path().join(FILE_NAME))?;
    let files = generate_pool(&config.pools.v5_dir, &size)?;
    let rules = config.rules_now().clone();
    let load = || Pool::load(&files, rules.evaluation, &rules.score);
    let pool = load()?;
    plan.write(&config, &pool)?;

    let context = OwnerContext::open(config)?;
    let start = Instant::now();
    load()?;
    for draw in context.store().draws_from(pool.version())? {
        for model in context.store().answered(draw)? {
            context.store().answers(draw, &model)?;
        }
    }
    let reading = start.elapsed();
    let health = pool_health(&context, None)?;
    let examining = start.elapsed() - reading;
    println!(
        "{} items, {} draws, {} models: {examining:.1?}, which is {:.1} times the reading of the pool and the answers",
        pool.item_count(),
        health.draws,
        health.models,
        examining.div_duration_f64(reading)
    );
    print_rates(&plan, &pool, &health.report);
    print_harmful_leaks(&plan, &pool, &health.report)?;
    print_later_disagreement(&plan, &pool, &health.report)
}

fn print_rates(plan: &Plan, pool: &Pool, report: &HealthReport) {
    let listed = report
        .items
        .iter()
        .map(|item| (item.id.as_str(), item.symptom));
    let listed: HashMap<_, _> = listed.collect();
    let kinds = [
        (Sickness::WrongKey, Symptom::WrongKey),
        (Sickness::Leaked, Symptom::Leaked),
        (Sickness::TooEasy, Symptom::TooEasy),
        (Sickness::TooHard, Symptom::TooHard),
    ];
    for (sickness, symptom) in kinds {
        let planted = pool
            .item_ids()
            .filter(|id| plan.sickness(id) == Some(sickness));
        let planted: Vec<_> = planted.map(|id| listed.get(id)).collect();
        let found = planted.iter().filter(|listed| **listed == Some(&symptom));
        let named_so = listed.iter().filter(|(_, listed)| **listed == symptom);
        println!(
            "{sickness:?}: {} planted, {} found, {} more listed as another kind; {} items with no planted case are listed as this",
            planted.len(),
            found.count(),
            planted
                .iter()
                .flatten()
                .filter(|listed| ***listed != symptom)
                .count(),
            named_so
                .filter(|(id, _)| plan.sickness(id).is_none())
                .count()
        );
    }
    for of_type in &report.types {
        if let Some(symptom) = of_type.symptom {
            println!("{}: {symptom:?}", of_type.name);
        }
    }
}

/// A leak gains a model nothing on an item that it would get right anyway.
fn print_harmful_leaks(plan: &Plan, pool: &Pool, report: &HealthReport) -> anyhow::Result<()> {
    let mut harmful = Vec::new();
    for id in pool
        .item_ids()
        .filter(|id| plan.sickness(id) == Some(Sickness::Leaked))
    {
        let draw = pool.rebuild(&[id.into()], DrawSeed::from_number(0))?;
        let earlier = 0..plan.models() / 2;
        let failed = earlier.clone().filter(|&model| {
            draw.top_hits(&plan.answers(model, &draw)) < draw.items()[0].questions.len()
        });
        if 2 * failed.count() > earlier.len() {
            harmful.push(id);
        }
    }
    let leaked = report
        .items
        .iter()
        .filter(|item| item.symptom == Symptom::Leaked);
    let found = leaked.filter(|item| harmful.contains(&item.id.as_str()));
    println!(
        "of {} leaked items that most earlier models fail, {} are found",
        harmful.len(),
        found.count()
    );
    Ok(())
}

fn print_later_disagreement(plan: &Plan, pool: &Pool, report: &HealthReport) -> anyhow::Result<()> {
    let is_flat = |symptom| matches!(symptom, Symptom::TooEasy | Symptom::TooHard);
    let flat = report.items.iter().filter(|item| is_flat(item.symptom));
    let flat: Vec<_> = flat.map(|item| item.id.clone()).collect();
    let sample = pool.item_ids().step_by(pool.item_count().div_ceil(5000));
    for (name, ids) in [
        ("the items that are called too easy or too hard", flat),
        ("all items", sample.map(String::from).collect()),
    ] {
        if ids.is_empty() {
            continue;
        }
        let draw = pool.rebuild(&ids, DrawSeed::from_number(0))?;
        let of_pair = |pair: u32| {
            let [one, other] =
                [0, 1].map(|side| plan.answers(plan.models() + 2 * pair + side, &draw));
            let [only_one, only_other, _] = disagreement(&draw, &one, &other);
            only_one + only_other
        };
        let share = (0..LATER_PAIRS).map(of_pair).sum::<f64>() / f64::from(LATER_PAIRS);
        println!("later models disagree on {:.2} % of {name}", 100.0 * share);
    }
    Ok(())
}
