//! What `run --shadow --once` prints.

use std::path::Path;

use anyhow::anyhow;
use reax_common::text::sanitize;

use super::output::print;
use crate::exit;
use crate::upstream::ShadowReport;

/// Fails if anything differs.
pub fn print_shadow_report(report: &ShadowReport, file: &Path) -> anyhow::Result<()> {
    let ShadowReport {
        compared,
        waiting,
        scores,
        differences,
    } = report;
    let all = scores.len();
    let same = scores.iter().filter(|scores| scores.on_same_items).count();
    print(format_args!(
        "Decisions compared: {compared}; still to come: {waiting}. Scores compared: {all}, of which on the same items: {same}."
    ))?;
    for difference in differences {
        print(sanitize(&difference.to_string()))?;
    }
    match differences.len() {
        0 => Ok(()),
        count => Err(exit::refused(anyhow!(
            "differences from upstream: {count}; see {}",
            file.display()
        ))),
    }
}
