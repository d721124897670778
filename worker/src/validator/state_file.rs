//! The checks of one published file.

use anyhow::{Context, ensure};
use jiff::Timestamp;
use reax_common::text::sanitize;
use reax_rules::approval::ApprovalFile;
use reax_rules::upstream::{StateFile, VERSION, standings};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::verifier::Verifier;
use crate::config::APPROVALS_FILE;
use crate::publish::{MAX_AHEAD_S, Signed};

/// A file that does not follow from the worker's log.
#[derive(Debug, thiserror::Error)]
#[error("{}", sanitize(.0))]
pub struct Unfounded(String);

impl Unfounded {
    pub fn unsigned() -> Self {
        Self("its signature is not this key's".into())
    }
}

/// Gives what several workers must agree on. `log` has read just up to the file's head, if it could.
pub fn check_file(name: &str, file: &Signed, log: Option<&Verifier>) -> anyhow::Result<Value> {
    let named = file.stamp.log;
    if let Some(head) = log.map(|log| log.head).filter(|head| *head != named) {
        let length = named.length;
        return Err(Unfounded(match head.length.cmp(&length) {
            std::cmp::Ordering::Less => format!("it names an entry {length} that this log lacks"),
            std::cmp::Ordering::Equal => {
                format!("it names another entry {length} than this log has: a fork")
            }
            std::cmp::Ordering::Greater => {
                format!("it is from a log of only {length} entries: a rollback")
            }
        })
        .into());
    }
    let text = str::from_utf8(&file.body)?;
    if name == APPROVALS_FILE {
        return Ok(json!(ApprovalFile::parse(text)?.approvals));
    }
    let outline: StateFile<IgnoredAny> =
        serde_json::from_str(text).context("it is no state file")?;
    let saved = outline
        .saved_at
        .filter(|&saved| i64::from(saved) == file.stamp.saved_at);
    let saved = saved.filter(|_| outline.version == VERSION);
    let saved = saved.context("its version or its saved_at is wrong")?;
    let json = serde_json::from_str(text)?;
    log.map(Verifier::require_past).transpose()?;
    if let Some(auditor) = log.and_then(|log| log.auditor.as_ref()) {
        let checked = auditor.check_file(name, &json, saved.0);
        checked.map_err(|difference| Unfounded(difference.to_string()))?;
    }
    standings(name, &json).context("it is no state file")
}

/// Gives its age in seconds.
pub fn require_fresh(saved_at: i64, max_age_s: i64) -> anyhow::Result<i64> {
    let age_s = Timestamp::now().as_second().saturating_sub(saved_at);
    ensure!(
        age_s <= max_age_s,
        "it is stale: saved {age_s} s ago, and --max-age-s is {max_age_s}"
    );
    ensure!(
        age_s >= -MAX_AHEAD_S,
        "it is dated {} s ahead; check both clocks",
        age_s.unsigned_abs()
    );
    Ok(age_s)
}
