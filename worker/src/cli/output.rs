//! What goes to stdout, or to the file of an `--out`.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use reax_common::files;
use reax_jobs::model::json_lines;
use serde::Serialize;

use crate::exit;
use crate::owner::{Delivery, GivenOrder};

/// Writes a line to stdout. A reader that has left, such as `head`, is no error.
pub fn print(line: impl Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(exit::host_fault(error)),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// One JSON value a line, in a new file that only its owner can read.
pub fn write_private_lines(path: &Path, values: &[impl Serialize]) -> anyhow::Result<()> {
    files::create_private(path, &json_lines(values))
        .with_context(|| format!("cannot make {}", path.display()))
        .map_err(exit::refused)
}

pub fn print_order(order: &GivenOrder) -> anyhow::Result<()> {
    let heading = match order.delivery {
        Delivery::DryRun => "Would record",
        Delivery::Recorded => "Recorded",
        Delivery::Queued => {
            "Queued. The worker records this when its current task ends, before it crowns anyone"
        }
    };
    print(format_args!("{heading}:\n  {}", order.effects.join("\n  ")))
}
