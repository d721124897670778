//! Says whether a validator's folder is fit to pay by. It fetches nothing.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use reax_common::files;
use reax_common::text::sanitize;
use reax_rules::approval::{self, ApprovalFile};
use reax_rules::upstream::{ENGINES_FILE, MAX_FILE_BYTES, MODELS_FILE, StateFile};
use serde::de::IgnoredAny;

use super::memory::{AUDITS_FILE, AuditStatus, Audits, read_memory};
use super::state_file::require_fresh;

/// Gives a line for each thing that has passed.
pub fn check_folder(dir: &Path, approvals: &Path, max_age_s: i64) -> anyhow::Result<Vec<String>> {
    let audits: Audits = read_memory(&dir.join(AUDITS_FILE))?;
    let audited: Vec<_> = audits
        .values()
        .map(audit_line)
        .collect::<anyhow::Result<_>>()?;

    let age_s = |name| {
        let file: StateFile<IgnoredAny> =
            serde_json::from_str(&files::read_text(&dir.join(name), MAX_FILE_BYTES)?)?;
        let saved_at = file.saved_at.context("it has no saved_at")?;
        require_fresh(saved_at.into(), max_age_s)
    };
    let mut lines = Vec::new();
    for name in [MODELS_FILE, ENGINES_FILE] {
        if dir.join(name).exists() {
            lines.push(format!(
                "{name}: saved {} s ago",
                age_s(name).context(name)?
            ));
        }
    }
    ensure!(!lines.is_empty(), "{} holds no state file", dir.display());

    let read = || {
        let text = files::read_text(approvals, approval::MAX_FILE_BYTES)?;
        ApprovalFile::parse(&text).context("it is malformed")
    };
    let place = approvals.display();
    let file =
        read().with_context(|| format!("no title is paid without the approvals, {place}"))?;
    lines.push(format!("approvals in {place}: {}", file.approvals.len()));
    Ok([lines, audited].concat())
}

fn audit_line(status: &AuditStatus) -> anyhow::Result<String> {
    let worker = sanitize(&status.worker);
    if let Some((what, why)) = status.failures.last_key_value() {
        bail!(
            "the audit of {worker} has failed: {}: {}",
            sanitize(what),
            sanitize(why)
        );
    }
    let mut line = format!("{worker}: audited up to entry {}", status.head.length);
    if status.older_records > 0 {
        line += &format!(
            "; decisions of an older logic, taken on trust: {}",
            status.older_records
        );
    }
    line.extend(
        status
            .notice
            .iter()
            .map(|notice| format!("; {}", sanitize(notice))),
    );
    // Any worker can name a newer logic, so someone must look whether a release has it.
    ensure!(!status.is_behind, line);
    Ok(line)
}
