//! The `simulate` command: prints the chance of a crown, the queue's wait and the pool's life.

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};

use super::config_arg::ConfigArg;
use super::output::{print, print_json};
use crate::owner::{Arrivals, Chance, Load, Simulation, StudyOptions, study};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Take the rulebook version of this time, such as 2027-01-04T14:30:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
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
    /// The share of items that the champion gets right
    #[arg(long, default_value_t = 0.75)]
    accuracy: f64,
    /// The share of items that just one of two equally good models gets right
    #[arg(long, default_value_t = 0.1)]
    disagreement: f64,
    #[arg(long, default_value_t = 30.0)]
    entries_per_day: f64,
    /// How long one model takes on one draw
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(..=86_400))]
    run_seconds: u32,
    /// Days of arrivals
    #[arg(long, default_value_t = 14, value_parser = clap::value_parser!(u32).range(1..=120))]
    days: u32,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        accuracy,
        disagreement,
        entries_per_day,
        days,
        ..
    } = args;
    ensure!(
        (0.5..=0.95).contains(&accuracy),
        "--accuracy must be from 0.5 to 0.95"
    );
    let most = Simulation::most_disagreement(accuracy);
    ensure!(
        (0.0..=most).contains(&disagreement),
        "at this accuracy --disagreement must be from 0 to {most:.3}"
    );
    ensure!(
        (0.1..=500.0).contains(&entries_per_day),
        "--entries-per-day must be from 0.1 to 500"
    );
    ensure!(
        args.gains.iter().all(|gain| gain.abs() <= 20.0),
        "--gains must be from -20 to 20"
    );
    let start = args.at.unwrap_or_else(Timestamp::now);
    ensure!(
        (0..1 << 33).contains(&start.as_second()),
        "--at must be between 1970 and 2242"
    );

    let run_time = SignedDuration::from_secs(args.run_seconds.into());
    let options = StudyOptions {
        start,
        accuracy,
        disagreement,
        seed: args.seed,
        gains: args.gains,
        attempts: args.attempts,
        null_attempts: args.null_attempts,
        arrivals: Arrivals {
            days,
            entries_per_day,
            run_time,
        },
    };
    let study = study(&args.config.load()?, &options)?;
    if args.json {
        return print_json(&study);
    }
    print(summary(&study.false_crowns, &study.chances, &study.load))
}

fn summary(equal: &Chance, chances: &[Chance], load: &Load) -> String {
    let percent = |chance: &Chance, digits: usize| {
        let [rate, low, high] =
            [chance.rate, chance.interval[0], chance.interval[1]].map(|rate| 100.0 * rate);
        format!("{rate:.digits$} % ({low:.digits$} to {high:.digits$})")
    };
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(["True gain", "On a first draw", "Crowned (95 % interval)"]);
    for chance in chances {
        let measured = format!("{:+.1} ± {:.1}", chance.measured_gain, chance.se);
        table.add_row([format!("{:+.1}", chance.gain), measured, percent(chance, 0)]);
    }
    let figure = |value: Option<f64>| value.map_or("?".into(), |value| format!("{value:.1}"));
    format!(
        "{}\n\nFalse crowns: {} of {} entries no better than the champion, {}.\n\
         Queue: {} entries in {:.1} days waited {} h for a first result, and one in twenty over {} h; \
         {} still wait.\n\
         Pool: {:.1} draws a day; it runs out after {} days.",
        table.trim_fmt(),
        equal.crowned,
        equal.attempts,
        percent(equal, 2),
        load.entries,
        load.days,
        figure(load.median_wait_h),
        figure(load.p95_wait_h),
        load.still_waiting,
        load.draws_per_day,
        figure(load.pool_days),
    )
}
