//! The `compare` command: prints how the copy checks relate two models.

use std::path::PathBuf;

use reax_rules::model::copies::{CopyRules, Likeness, PartLikeness, Place, Relation};

use super::local_args::LocalRunArgs;
use super::output::print;
use super::signals::until_done;
use crate::config::Config;
use crate::miner::{CompareReport, Comparer};

const MODEL: &str = "DIR|REPO[@REV]";

#[derive(clap::Args)]
pub struct Args {
    /// The model that the earlier one was trained from
    #[arg(long, value_name = MODEL)]
    base: PathBuf,
    #[arg(long, value_name = MODEL)]
    earlier: PathBuf,
    #[arg(long, value_name = MODEL)]
    later: PathBuf,
    /// Use this worker's secret and rules, and the fingerprints that it has of any REPO@REV
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Picks the words and questions, in place of a worker's secret
    #[arg(long, default_value_t = 0, conflicts_with = "config")]
    seed: u64,
    #[command(flatten)]
    run: LocalRunArgs,
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let run = args.run.into();
    let mut comparer = match &args.config {
        Some(path) => Comparer::of_worker(&Config::load(path)?, run)?,
        None => Comparer::public(args.seed, run),
    };
    let report = until_done(comparer.compare(&args.base, &args.earlier, &args.later))?;
    print(if args.json {
        serde_json::to_string(&report)?
    } else {
        lines(&report, &comparer.rules).join("\n")
    })
}

fn lines(
    CompareReport {
        comparison: found,
        is_base,
        warnings,
    }: &CompareReport,
    rules: &CopyRules,
) -> Vec<String> {
    let mut lines = vec![
        match (found.relation, found.by_weights, found.by_answers) {
            (Relation::Copy, ..) => {
                "Relation: copy. An exact hash matches, so it would be refused."
            }
            (Relation::Derived, true, true) => {
                "Relation: derived, by its weights and by its answers."
            }
            (Relation::Derived, true, false) => "Relation: derived, by its weights.",
            (Relation::Derived, false, _) => "Relation: derived, by its answers.",
            (Relation::Independent, ..) => "Relation: independent.",
        }
        .to_owned(),
    ];
    if *is_base {
        lines.push("The later model has the base's weights, so it would be refused.".into());
    }
    if found.near && found.relation == Relation::Derived {
        lines.push("If the earlier model holds the title, the near-champion bar applies.".into());
    }
    lines.extend(
        found
            .review
            .map(|reason| format!("It would be reviewed: {reason} the earlier model.")),
    );
    lines.extend(
        warnings
            .iter()
            .map(|warning| format!("Not to be relied on, for {warning}.")),
    );
    lines.push(match found.answers {
        Some(answers) => format!(
            "Answers: {:.3} apart (twins: under {}); the earlier model is {} from the base.",
            answers.distance,
            rules.twin_distance,
            answers
                .from_base
                .map_or("an unknown way".into(), |distance| format!("{distance:.3}"))
        ),
        None => "Answers: too few to compare.".into(),
    });
    match &found.weights {
        Some(likeness) => lines.extend(table(likeness, rules)),
        None => lines.push("Weights: the earlier model does not differ from the base.".into()),
    }
    lines
}

fn table(likeness: &Likeness, rules: &CopyRules) -> impl Iterator<Item = String> {
    let row = |&PartLikeness {
                   place,
                   change,
                   cosine,
                   share,
                   distance,
               }| {
        let name = match place {
            Place::Embedding => "embedding".into(),
            Place::Mixer(layer) => format!("layer {layer} mixer"),
            Place::FeedForward(layer) => format!("layer {layer} feed-forward"),
            Place::Head => "head".into(),
        };
        format!("{name:<24}{change:>9.4}{cosine:>9.3}{share:>9.3}{distance:>10.3}")
    };
    let median = format!(
        "Weights: cosine {:.3} (derived: over {}), share {:.3}, distance {:.3}.\n",
        likeness.cosine, rules.derived_cosine, likeness.share, likeness.distance
    );
    let header = format!(
        "{:<24}{:>9}{:>9}{:>9}{:>10}",
        "Part", "Change", "Cosine", "Share", "Distance"
    );
    [median, header]
        .into_iter()
        .chain(likeness.parts.iter().map(row))
}
