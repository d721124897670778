//! The flags that say what models and arrivals to simulate.

use std::ops::RangeInclusive;

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};

use crate::config::Config;
use crate::owner::simulate::{Arrivals, Assumptions, MAX_DAYS, MadeUpModel, PastLoad};

#[derive(clap::Args)]
pub struct AssumptionArgs {
    /// Take the rulebook version of this time, such as 2027-01-04T14:30:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// The share of items that the champion gets right [default: 0.75; for advice, from the store]
    #[arg(long)]
    accuracy: Option<f64>,
    /// The share of items that just one of two equally good models gets right [default: 0.1; for advice, from the store]
    #[arg(long)]
    disagreement: Option<f64>,
    /// [default: pools.expected_entries_per_day; for advice, from the store]
    #[arg(long)]
    entries_per_day: Option<f64>,
    /// How long one model takes on one draw
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(..=86_400))]
    run_seconds: u32,
    /// Days of arrivals
    #[arg(long, default_value_t = 14, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_DAYS)))]
    days: u32,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// The value of a flag that may be left out, and where it comes from.
pub struct Assumed {
    pub flag: &'static str,
    pub value: f64,
    pub source: &'static str,
}

pub struct Resolved<'a> {
    args: &'a AssumptionArgs,
    start: Timestamp,
    accuracy: Assumed,
    disagreement: Assumed,
    entries_per_day: Assumed,
}

impl Assumed {
    /// The flag goes before what was measured, and that before the default.
    fn new(
        flag: &'static str,
        [given, measured]: [Option<f64>; 2],
        default: f64,
        allowed: RangeInclusive<f64>,
    ) -> anyhow::Result<Self> {
        let (low, high) = allowed.clone().into_inner();
        let (value, source) = match (given, measured) {
            (Some(given), _) => (given, "as given"),
            (None, Some(measured)) => (measured.clamp(low, high), "from the store"),
            (None, None) => (default.clamp(low, high), "the default, for want of history"),
        };
        ensure!(
            allowed.contains(&value),
            "{flag} must be from {low} to {high}"
        );
        Ok(Self {
            flag,
            value,
            source,
        })
    }
}

impl AssumptionArgs {
    pub fn resolve(&self, config: &Config, past: &PastLoad) -> anyhow::Result<Resolved<'_>> {
        let start = self.at.unwrap_or_else(Timestamp::now);
        ensure!(
            (0..1 << 33).contains(&start.as_second()),
            "--at must be between 1970 and 2242"
        );
        let accuracy = Assumed::new(
            "--accuracy",
            [self.accuracy, past.accuracy],
            0.75,
            0.5..=0.95,
        )?;
        let most = (1000.0 * MadeUpModel::most_disagreement(accuracy.value)).floor() / 1000.0;
        let disagreement = [self.disagreement, past.disagreement];
        let arriving = [self.entries_per_day, past.entries_per_day];
        let expected = config.pools.expected_entries_per_day.into();
        Ok(Resolved {
            args: self,
            start,
            accuracy,
            disagreement: Assumed::new("--disagreement", disagreement, 0.1, 0.0..=most)?,
            entries_per_day: Assumed::new("--entries-per-day", arriving, expected, 0.1..=500.0)?,
        })
    }
}

impl Resolved<'_> {
    pub fn inputs(&self) -> [&Assumed; 3] {
        [&self.entries_per_day, &self.accuracy, &self.disagreement]
    }

    pub fn assumptions(&self) -> Assumptions {
        Assumptions {
            start: self.start,
            champion: MadeUpModel::new(
                self.args.seed,
                self.accuracy.value,
                self.disagreement.value,
            ),
            arrivals: Arrivals {
                days: self.args.days,
                entries_per_day: self.entries_per_day.value,
                run_time: SignedDuration::from_secs(self.args.run_seconds.into()),
            },
        }
    }
}
