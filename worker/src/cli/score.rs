//! The `score` command: the offline scorer, with upstream's flags, output and exit codes.

use std::path::PathBuf;

use clap::{ArgGroup, ValueEnum};
use sealed_pools::ScoreRules;
use sealed_pools::offline::{Scored, ScorerError, ScorerOptions, score_files};

use super::output::print_json;
use crate::exit;
use crate::miner::standing;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("scale").required(true).args(["panel_stats", "unscaled"])))]
pub struct Args {
    /// Items with their answers, as JSON Lines; may be given several times
    #[arg(long, value_name = "FILE", required = true)]
    items: Vec<PathBuf>,
    /// The entry's responses, as `eval` writes them
    #[arg(long, value_name = "FILE")]
    responses: PathBuf,
    /// The responses of the entry's base
    #[arg(long, value_name = "FILE")]
    base_responses: PathBuf,
    /// Panel statistics, which put scores on the competition's scale; v0.1 is the published panel
    #[arg(long, value_name = "v0.1|FILE|JSON")]
    panel_stats: Option<String>,
    /// Leave scores unscaled
    #[arg(long)]
    unscaled: bool,
    /// Seed of the bootstrap
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Resamples of the bootstrap
    #[arg(long, default_value_t = 400)]
    resamples: usize,
    /// Weight of part N in the total
    #[arg(long = "wN", default_value_t = ScoreRules::default().w_n)]
    w_n: f64,
    /// Smallest allowance of the gap check
    #[arg(long, default_value_t = ScoreRules::default().gap_floor)]
    a_floor: f64,
    /// Allowance of the gap check, in standard errors
    #[arg(long, default_value_t = ScoreRules::default().gap_se_multiple)]
    a_se_mult: f64,
    /// Weight of a gold task type in its area
    #[arg(long, default_value_t = ScoreRules::default().gold_weight)]
    gold_weight: f64,
    /// Fewest items in a task type of T or N; 0 turns the check off
    #[arg(long, default_value_t = 12)]
    min_type_items: usize,
    /// Accept responses to under 95 % of the items; missing ones count as wrong
    #[arg(long)]
    allow_partial: bool,
    /// A JSON list of task types on which the entry scores at most what its base does
    #[arg(long, value_name = "FILE|JSON")]
    exclude_types: Option<String>,
    /// Drop rows of unknown tiers
    #[arg(long)]
    ignore_unscored_tiers: bool,
    /// Correct for chance only, not for always giving the commonest answer
    #[arg(long)]
    no_const_baseline: bool,
    /// How task type omniscience is scored
    #[arg(long, value_enum, default_value_t = OmniscienceMode::AaIndex)]
    omniscience_mode: OmniscienceMode,
    /// Weight of accuracy under half_half
    #[arg(long, default_value_t = 0.5)]
    omni_acc_weight: f64,
    /// How task type wildguard is scored
    #[arg(long, value_enum, default_value_t = WildguardMode::ConstCorrected)]
    wildguard_mode: WildguardMode,
    /// Most rows in one file
    #[arg(long, default_value_t = 200_000)]
    max_rows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum OmniscienceMode {
    AaIndex,
    HalfHalf,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum WildguardMode {
    ConstCorrected,
    Raw,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let options = ScorerOptions {
        items: args.items,
        responses: args.responses,
        base_responses: args.base_responses,
        panel_stats: args.panel_stats,
        exclude_types: args.exclude_types,
        seed: args.seed,
        rules: ScoreRules {
            resamples: args.resamples,
            w_n: args.w_n,
            gold_weight: args.gold_weight,
            gap_floor: args.a_floor,
            gap_se_multiple: args.a_se_mult,
            ..ScoreRules::default()
        },
        min_type_items: args.min_type_items,
        allow_partial: args.allow_partial,
        ignore_unscored_tiers: args.ignore_unscored_tiers,
        no_const_baseline: args.no_const_baseline,
        omniscience_half_half: args.omniscience_mode == OmniscienceMode::HalfHalf,
        omni_acc_weight: args.omni_acc_weight,
        raw_wildguard: args.wildguard_mode == WildguardMode::Raw,
        max_rows: args.max_rows,
    };
    let Scored {
        report,
        summary,
        warnings,
    } = score_files(&options).map_err(|error| match error {
        ScorerError::IncompleteItem(_) => exit::refused(error),
        _ => exit::bad_input(error),
    })?;
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
    print_json(&report)?;
    for line in standing(&summary) {
        eprintln!("{line}");
    }
    Ok(())
}
