//! Turns the owner's marker files on images, `review/engines/KIND/DIGEST`, into orders.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use reax_common::files;
use reax_common::text::sanitize;
use reax_rules::engine::{EntryId, Outcome, Review, quoted};
use reax_rules::owner::{Act, Correction, Matter, Order, Subject, Verdict};
use reax_rules::{Digest, State};

use crate::config::Config;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

const MAX_MARKER_BYTES: usize = 16 << 10;
const MAX_MARKERS: usize = 100_000;
const USED: &str = "done";

const USUAL_REASON: &str = "by the owner's review";

#[derive(Clone, Copy)]
enum Kind {
    /// It ends the entry, and its file has the reason.
    Finding(Verdict),
    /// Its file lists digests.
    Unrelated,
    Clears(Matter),
}

/// A finding against an image is read before any decision in its favour.
const KINDS: [(&str, Kind); 5] = [
    ("COPY", Kind::Finding(Verdict::Copy)),
    ("REJECTED", Kind::Finding(Verdict::Reject)),
    ("UNRELATED", Kind::Unrelated),
    ("RETRY", Kind::Clears(Matter::Failures)),
    ("REVIEWED", Kind::Clears(Matter::FirstRun)),
];

/// A marker stays, and acts on each entry of its digest once it can. Only a retry is used up.
pub fn take_in_engine_markers(context: &Context) -> Result<(), Cause> {
    let config = context.config();
    for (name, kind) in KINDS {
        let is_retry = matches!(kind, Kind::Clears(Matter::Failures));
        let folder = config.engine_review_dir().join(name);
        let markers = list(&folder).map_err(unusable(&folder))?;
        // Upstream's worker may read the same folder, and is the one to use a retry up.
        if markers.is_empty() || is_retry && config.shadow.is_some() {
            continue;
        }
        let marked: Vec<_> = (context.state().engine.entries.values())
            .filter_map(|entry| Some((entry.id, markers.get(entry.digest())?)))
            .collect();
        let mut used = BTreeSet::new();
        for (entry, path) in marked {
            if apply(context, kind, entry, path)? && is_retry {
                used.insert(path);
            }
        }
        for path in used {
            fs::rename(path, path.with_added_extension(USED)).map_err(unusable(path))?;
        }
    }
    Ok(())
}

/// Returns false if the marker has nothing to clear.
fn apply(context: &Context, kind: Kind, entry: EntryId, path: &Path) -> Result<bool, Cause> {
    let subject = Subject::Engine(entry);
    match kind {
        Kind::Finding(verdict) => context.rule(
            subject,
            verdict,
            &read_reason(path).map_err(unusable(path))?,
        )?,
        Kind::Unrelated => {
            context.commit_outcome(&reax_rules::Outcome::Engine(Outcome::Review {
                entry,
                review: Review::Unrelated(read_digests(path).map_err(unusable(path))?),
                block: context.store().highest_block()?,
            }))?
        }
        Kind::Clears(matter) if can_clear(context, subject, matter) => {
            context.rule(subject, Verdict::Clear, USUAL_REASON)?
        }
        Kind::Clears(_) => return Ok(false),
    }
    Ok(true)
}

/// A marker that stays in place must not undo a hold that the owner gives later.
fn can_clear(context: &Context, subject: Subject, matter: Matter) -> bool {
    let config = context.config();
    let rules = config.rulebook.at(context.clock.now());
    let state = context.state();
    state
        .matter(subject, rules)
        .is_some_and(|(open, _)| open == matter)
        && (matter == Matter::Failures || state.hold_on(subject, rules).is_none())
}

/// Renames the markers against an image, or they would undo a correction in its favour. A shadow
/// worker leaves them, since they may be upstream's.
pub fn retire_findings(config: &Config, state: &State, order: &Order) -> Result<(), Cause> {
    let Act::Correct(
        Correction::Requeue(Subject::Engine(entry))
        | Correction::LiftStrike(Subject::Engine(entry))
        | Correction::Reinstate(Subject::Engine(entry)),
    ) = order.act
    else {
        return Ok(());
    };
    let digest = state.engine.entries[&entry].digest();
    for kind in ["COPY", "REJECTED"]
        .into_iter()
        .filter(|_| config.shadow.is_none())
    {
        let folder = config.engine_review_dir().join(kind);
        while let Some(path) = list(&folder).map_err(unusable(&folder))?.get(digest) {
            fs::rename(path, path.with_added_extension(USED)).map_err(unusable(path))?;
        }
    }
    Ok(())
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> Cause {
    move |source| Cause::Marker {
        path: path.into(),
        source,
    }
}

/// A misspelt name is an error, since a finding that is passed over could let a copy be crowned.
fn list(folder: &Path) -> io::Result<HashMap<Digest, PathBuf>> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(HashMap::new()),
        files => files?,
    };
    let mut markers = HashMap::new();
    for (count, file) in files.enumerate() {
        if count >= MAX_MARKERS {
            return Err(io::Error::other(format!("it has over {MAX_MARKERS} files")));
        }
        let (path, name) = file.map(|file| (file.path(), file.file_name()))?;
        let name = name.to_string_lossy();
        if !name.starts_with('.') && path.extension().is_none_or(|extension| extension != USED) {
            markers.insert(digest(&name)?, path);
        }
    }
    Ok(markers)
}

fn digest(text: &str) -> io::Result<Digest> {
    let parsed = text
        .strip_prefix("sha256:")
        .unwrap_or(text)
        .to_owned()
        .try_into();
    let defect = || {
        format!(
            "{} is not a digest of 64 lower-case hex digits",
            quoted(text)
        )
    };
    parsed.map_err(|_| io::Error::other(defect()))
}

fn read_reason(path: &Path) -> io::Result<String> {
    let text = files::read_text(path, MAX_MARKER_BYTES)?;
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    Ok(if lines.is_empty() {
        USUAL_REASON.into()
    } else {
        sanitize(&lines.join(" "))
    })
}

fn read_digests(path: &Path) -> io::Result<Vec<Digest>> {
    files::read_text(path, MAX_MARKER_BYTES)?
        .split_whitespace()
        .map(digest)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_with_a_bom_and_crlf_reads_like_a_clean_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("marker");
        let hex = "ab".repeat(32);
        fs::write(&path, format!("\u{feff}{hex}\r\nsha256:{hex}\r\n")).unwrap();
        assert_eq!(read_digests(&path).unwrap(), vec![digest(&hex).unwrap(); 2]);
        fs::write(&path, "\u{feff}its kernels\r\nare\u{1b} UID 4's\r\n").unwrap();
        assert_eq!(read_reason(&path).unwrap(), "its kernels are  UID 4's");
        assert!(
            read_digests(&path)
                .unwrap_err()
                .to_string()
                .contains("\"its\" is not a digest")
        );
        fs::write(&path, "x".repeat(MAX_MARKER_BYTES + 1)).unwrap();
        assert!(
            read_reason(&path)
                .unwrap_err()
                .to_string()
                .contains("over the limit")
        );
    }

    #[test]
    fn hidden_and_used_markers_are_passed_over_and_a_misspelt_one_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let hex = "ab".repeat(32);
        for name in [
            format!("sha256:{hex}"),
            ".keep".into(),
            format!("{}.done", "cd".repeat(32)),
        ] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        let listed: Vec<_> = list(folder.path()).unwrap().into_keys().collect();
        assert_eq!(listed, [digest(&hex).unwrap()]);
        fs::write(folder.path().join("abc"), "").unwrap();
        assert!(
            list(folder.path())
                .unwrap_err()
                .to_string()
                .contains("\"abc\" is not a digest")
        );
    }
}
