//! Fuzz targets for the parsers of outside input; `scripts/check/fuzz` runs them.
//!
//! A target gives its input to a parser and to the code that takes the result, and panics if a
//! promise is broken. An input's first byte picks one of the target's parsers, and a line of `--`
//! ends each section of the rest.

mod chain_values;
mod commitments;
mod engine_replies;
mod item_rows;
mod labels;
mod layers;
mod runner_replies;
mod support;

// Instrumented crates link only together with libFuzzer's runtime.
#[cfg(feature = "libfuzzer")]
use libfuzzer_sys as _;

pub struct Target {
    pub name: &'static str,
    /// Says whether the parser accepted the input.
    pub run: fn(&[u8]) -> bool,
    /// Inputs that are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($module:ident),+) => {
        &[$(Target { name: stringify!($module), run: $module::run, seeds: $module::seeds }),+]
    };
}

pub const TARGETS: &[Target] = targets![
    commitments,
    chain_values,
    labels,
    layers,
    item_rows,
    runner_replies,
    engine_replies
];
