//! The `pool check` command: says whether a pool is valid, and which of its items are alike.

use std::path::PathBuf;

use serde_json::json;

use super::which::Which;
use crate::cli::output::{print, write_private_lines};

const MAX_SHOWN_SETS: usize = 10;
const MAX_SHOWN_PLACES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Write all but one of each set of near-duplicates to this new file, for `pool retire`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let inspected = args.which.load()?;
    inspected.check()?;
    let pool = &inspected.pool;
    print(format_args!(
        "pool {} is valid: {} items to draw from",
        pool.version(),
        pool.item_count()
    ))?;
    let sizes = pool.group_sizes();
    if let Some(largest) = sizes.iter().max() {
        print(format_args!(
            "{} items share a passage or a `group`. A draw takes one item of a group (groups: {}; the largest has {largest}).",
            sizes.iter().sum::<usize>(),
            sizes.len()
        ))?;
    }

    let sets = inspected.near_duplicates()?;
    if !sets.is_empty() {
        print(format_args!(
            "Warning: {} items are near-duplicates (sets: {}). Give each set one `group`, or retire the repeats that --out lists.",
            sets.iter().map(Vec::len).sum::<usize>(),
            sets.len()
        ))?;
    }
    for set in sets.iter().take(MAX_SHOWN_SETS) {
        let places = set.iter().take(MAX_SHOWN_PLACES);
        let places: Vec<_> = places.map(|item| item.place.as_str()).collect();
        print(format_args!("  {} alike: {}", set.len(), places.join(", ")))?;
    }
    let Some(out) = &args.out else {
        return Ok(());
    };
    let repeats = sets.iter().flat_map(|set| {
        let repeats = set.iter().skip(1);
        repeats.map(|item| json!({"id": item.id, "place": item.place, "like": set[0].place}))
    });
    write_private_lines(out, &Vec::from_iter(repeats))
}
