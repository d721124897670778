//! Generated pools, whose answers are computed. They serve trials and tests: the generators are
//! public, so a miner can train on them.

mod catalogue;
mod cues;
mod error;
mod puzzles;
mod rows;
mod sketch;

use std::fs::{DirBuilder, OpenOptions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use indexmap::IndexMap;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use self::catalogue::TYPES;
pub use self::error::GenerateError;
use self::error::{MAX_ITEMS_PER_TYPE, MAX_V4_ITEMS};
use self::rows::RowMaker;
use crate::pool::PoolPaths;
use crate::score::panel;
use crate::seed::{DrawSeed, Stream};
use crate::taxonomy::{Area, Named, Part};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GenerateOptions {
    pub items_per_type: usize,
    pub v4_items: usize,
    /// `None` seeds from the operating system. Whoever knows a seed can make the same pool.
    pub seed: Option<u64>,
}

impl Default for GenerateOptions {
    fn default() -> Self {
        Self {
            items_per_type: 1200,
            v4_items: 3000,
            seed: None,
        }
    }
}

/// Writes a v5 and a v4 pool into `dir`, readable only by its owner.
pub fn generate_pool(dir: &Path, options: &GenerateOptions) -> Result<PoolPaths, GenerateError> {
    let sized = (1..=MAX_ITEMS_PER_TYPE).contains(&options.items_per_type);
    if !sized || options.v4_items > MAX_V4_ITEMS {
        return Err(GenerateError::Size);
    }
    let paths = PoolPaths::in_dir(dir);
    let [t_rows, n_rows] = [Part::T, Part::N].map(|part| paths.v5_rows(part));
    let v4_rows = paths.v4_rows();
    let panel = paths.default_panel();
    let config = paths.v5_config();
    if let Some(path) = [&t_rows, &n_rows, &v4_rows, &panel, &config]
        .iter()
        .find(|p| p.exists())
    {
        return Err(GenerateError::Exists(path.to_path_buf()));
    }
    let v4_dir = paths.v4_dir();
    let created = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&v4_dir);
    created.map_err(|error| GenerateError::Write {
        path: v4_dir,
        error,
    })?;

    let mut stream = match options.seed {
        Some(seed) => DrawSeed::from_number(seed).stream("generate", b""),
        None => Stream::from_os_rng(),
    };
    let version = format!("generated-{:08x}", stream.random::<u32>());
    let mut maker = RowMaker::new(stream);
    for (part, path) in [(Part::T, &t_rows), (Part::N, &n_rows)] {
        let of_part = TYPES.iter().filter(|task| task.part == part);
        let slots = of_part.flat_map(|task| (0..options.items_per_type).map(move |n| (task, n)));
        write_lines(path, slots.map(|(task, number)| maker.v5_row(task, number)))?;
    }
    write_lines(
        &v4_rows,
        (0..options.v4_items).map(|number| maker.v4_row(number)),
    )?;
    // With the common scale as its own statistics, each part's scaled score is its raw score.
    let same = panel::COMMON;
    write_lines(
        &panel,
        [Ok(
            json!({"pool_version": version, "T": same, "N": same, "Pub": same}),
        )],
    )?;
    // The config comes last, so that an interrupted run leaves nothing that loads as a v5 pool.
    write_lines(
        &config,
        [Ok(
            json!({"pool_version": version, "hf_areas": area_weights()}),
        )],
    )?;
    Ok(paths)
}

/// An area weighs as many as it has types, so that small draws split evenly.
fn area_weights() -> IndexMap<&'static str, usize> {
    let types_in = |area| {
        TYPES
            .iter()
            .filter(|t| t.part == Part::T && t.area == area)
            .count()
    };
    Area::ALL
        .iter()
        .map(|&area| (area.name(), types_in(area)))
        .collect()
}

fn write_lines(
    path: &Path,
    lines: impl IntoIterator<Item = Result<Value, GenerateError>>,
) -> Result<(), GenerateError> {
    let failed = |error| GenerateError::Write {
        path: path.to_owned(),
        error,
    };
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    let mut file = BufWriter::new(file.map_err(failed)?);
    for line in lines {
        writeln!(file, "{}", line?).map_err(failed)?;
    }
    file.flush().map_err(failed)
}
