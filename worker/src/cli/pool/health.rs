//! The `pool health` command: lists the items that should be retired, and judges each task type.

use std::path::PathBuf;

use sealed_pools::health::{HealthReport, Symptom, TypeSymptom};

use super::version::Version;
use crate::cli::output::{print, print_json, write_private_lines};
use crate::owner::{MAX_RETIRED_ITEMS, PoolHealth, pool_health};

#[derive(clap::Args)]
pub struct Args {
    /// List only these items [default: all]
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    only: Vec<Kind>,
    /// Write the items to this new file, which only you can read, and not to stdout
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print one JSON object, which has the task types too
    #[arg(long, conflicts_with = "out")]
    json: bool,
    #[command(flatten)]
    version: Version,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Kind {
    WrongKey,
    Leaked,
    TooEasy,
    TooHard,
}

impl From<Symptom> for Kind {
    fn from(symptom: Symptom) -> Self {
        match symptom {
            Symptom::WrongKey => Self::WrongKey,
            Symptom::Leaked => Self::Leaked,
            Symptom::TooEasy => Self::TooEasy,
            Symptom::TooHard => Self::TooHard,
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let context = args.version.config.open()?;
    let mut health = pool_health(&context, args.version.pool_version.as_deref())?;
    eprintln!("{}", summary(&health));
    let items = &mut health.report.items;
    items.retain(|item| args.only.is_empty() || args.only.contains(&item.symptom.into()));
    if args.json {
        return print_json(&health);
    }
    if items.len() > MAX_RETIRED_ITEMS {
        eprintln!(
            "Only the first {MAX_RETIRED_ITEMS} of {} are listed, as `pool retire` takes no more. Retire them, and run this again.",
            items.len()
        );
        items.truncate(MAX_RETIRED_ITEMS);
    }
    match &args.out {
        Some(out) => write_private_lines(out, items),
        None => (items.iter()).try_for_each(|item| print(serde_json::to_string(item)?)),
    }
}

fn summary(health: &PoolHealth) -> String {
    let PoolHealth {
        pool_version,
        draws,
        changed_draws,
        models,
        report,
    } = health;
    let mut text = format!("Pool {pool_version}: {models} models have answered {draws} draws.");
    if *changed_draws > 0 {
        text +=
            &format!(" {changed_draws} more draws are left out, since their rows have changed.");
    }
    if report.types.is_empty() {
        return text + " There is nothing to judge yet.";
    }
    format!(
        "{text}\n{}\nThe list of items is private. Read the items before you give it to `pool retire`.",
        table(report)
    )
}

fn table(report: &HealthReport) -> String {
    use Symptom::{Leaked, TooEasy, TooHard, WrongKey};
    let percent =
        |share: Option<f64>| share.map_or("?".into(), |share| format!("{:.1} %", 100.0 * share));
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header([
        "type",
        "answered",
        "right",
        "disagreement",
        "wrong_key",
        "leaked",
        "too_easy",
        "too_hard",
        "",
    ]);
    for of_type in &report.types {
        let items = (report.items.iter()).filter(|item| item.task_type == of_type.name);
        let counts = [WrongKey, Leaked, TooEasy, TooHard].map(|symptom| {
            let count = items.clone().filter(|item| item.symptom == symptom).count();
            count.to_string()
        });
        let verdict = match of_type.symptom {
            Some(TypeSymptom::ModelsAgree) => "no longer separates: the models agree",
            Some(TypeSymptom::ModelsGuess) => "no longer separates: the models guess",
            None => "",
        };
        let figures = [
            of_type.name.clone(),
            of_type.answered_items.to_string(),
            percent(of_type.accuracy),
            percent(of_type.disagreement),
        ];
        table.add_row(figures.into_iter().chain(counts).chain([verdict.into()]));
    }
    table.trim_fmt()
}
