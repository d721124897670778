//! Reading the lines of a worker's public log, from its API or from a copy.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use anyhow::Context;
use reax_common::text::sanitize;
use reax_common::{TextLine, TextLines};
use reax_store::{Head, LogLine};
use serde::Deserialize;

use super::client::Client;

/// An import is one entry, and may be larger than the files that it came from.
const MAX_PAGE_BYTES: usize = 256 << 20;

/// The log could be read, but one of its entries fails a check.
#[derive(Debug, thiserror::Error)]
#[error("entry {number}: {}", sanitize(.why))]
pub struct Defect {
    pub number: u64,
    pub why: String,
}

impl Defect {
    pub fn after(head: Head, why: impl Display) -> Self {
        Self {
            number: head.length + 1,
            why: why.to_string(),
        }
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    items: Vec<LogLine<'a>>,
}

/// Visits the lines at these offsets, as far as the log has them.
pub async fn fetch_log(
    client: &Client,
    mut offsets: Range<u64>,
    mut visit: impl FnMut(&LogLine) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    while !offsets.is_empty() {
        let route = format!("v1/log?offset={}", offsets.start);
        let page = client.body(&route, MAX_PAGE_BYTES).await?;
        let Page { items } = serde_json::from_slice(&page).map_err(|why| Defect {
            number: offsets.start + 1,
            why: format!("its page is malformed, or was cut off: {why}"),
        })?;
        if items.is_empty() {
            break;
        }
        for (line, _) in items.iter().zip(&mut offsets) {
            visit(line)?;
        }
    }
    Ok(())
}

/// Visits each line of a copy. Gives the bytes up to its last whole line, or `u64::MAX` if that line
/// lacks only its line feed. A line that was cut off while it was written does not count.
pub fn read_log(
    path: &Path,
    mut visit: impl FnMut(&LogLine) -> anyhow::Result<()>,
) -> anyhow::Result<u64> {
    let mut bytes = 0;
    let mut lines = TextLines::open(path, MAX_PAGE_BYTES)?;
    while let Some(TextLine { text, place, end }) = lines.next_line()? {
        let line = serde_json::from_str(&text);
        if end.is_none() && line.as_ref().is_err_and(serde_json::Error::is_eof) {
            break;
        }
        let take = || visit(&line?);
        take().context(place)?;
        bytes = end.unwrap_or(u64::MAX);
    }
    Ok(bytes)
}
