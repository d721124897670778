//! The `shares` command: prints the history of the published shares.

use reax_store::{SharePeriod, Store};

use super::config_arg::ConfigArg;
use super::output::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Only this UID's, and only when they change
    #[arg(long)]
    uid: Option<u16>,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut history = Store::open_read_only(&args.config.load()?.store_path())?.share_history()?;
    for shares in history
        .iter_mut()
        .filter_map(|period| period.shares.as_mut())
    {
        shares.retain(|share| args.uid.is_none_or(|uid| uid == share.uid));
    }
    history.dedup_by(|later, earlier| later.shares == earlier.shares);
    match history {
        _ if args.json => print_json(&history),
        _ if history.is_empty() => print("The worker has published no shares yet."),
        _ => history.iter().map(period_line).try_for_each(print),
    }
}

fn period_line(period: &SharePeriod) -> String {
    let shares = match &period.shares {
        None => "not known".into(),
        Some(shares) if shares.is_empty() => "none".into(),
        Some(shares) => {
            let each = shares.iter().map(|share| {
                format!(
                    "UID {} {:.3} % ({})",
                    share.uid,
                    100.0 * share.amount,
                    share.reason
                )
            });
            each.collect::<Vec<_>>().join(", ")
        }
    };
    format!("{:.0}  {shares}", period.since)
}
