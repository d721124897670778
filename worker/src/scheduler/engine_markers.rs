//! The owner's decision on an image: a file `review/engines/KIND/DIGEST`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use reax_common::files;
use reax_common::text::sanitize;
use reax_rules::Digest;
use reax_rules::engine::{Outcome, Review, quoted};
use reax_rules::owner::Subject;

use crate::config::Config;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

const MAX_MARKER_BYTES: usize = 16 << 10;
const MAX_MARKERS: usize = 100_000;
const USED: &str = "done";

type Reader = fn(&Path) -> io::Result<Review>;

/// A finding against an image is read before any decision in its favour.
const KINDS: [(&str, Reader); 5] = [
    ("COPY", |path| read_reason(path).map(Review::Copy)),
    ("REJECTED", |path| read_reason(path).map(Review::Reject)),
    ("UNRELATED", |path| {
        read_digests(path).map(Review::Unrelated)
    }),
    ("RETRY", |_| Ok(Review::Retry)),
    ("REVIEWED", |_| Ok(Review::Pass)),
];

/// A marker stays, and acts on each entry of its digest once it can. Only a retry is used up.
pub fn take_in_engine_markers(context: &Context) -> Result<(), Cause> {
    let block = context.store().highest_block()?;
    for (kind, read) in KINDS {
        let folder = context.config().engine_review_dir().join(kind);
        let markers = list(&folder).map_err(unusable(&folder))?;
        if markers.is_empty() {
            continue;
        }
        let marked: Vec<_> = (context.state().engine.entries.values())
            .filter_map(|entry| Some((entry.id, entry.is_held, markers.get(entry.digest())?)))
            .collect();
        let mut used = Vec::new();
        for (entry, is_held, path) in marked {
            let review = read(path).map_err(unusable(path))?;
            // Upstream's worker may read the same folder, and is the one to use a retry up.
            if review == Review::Retry && context.config().shadow.is_some() {
                continue;
            }
            let config = context.config();
            let rules = config.rulebook.at(context.clock.now());
            if review == Review::Pass
                && context
                    .state()
                    .is_held_by_order(Subject::Engine(entry), rules)
            {
                continue;
            }
            if review == Review::Retry && is_held && !used.contains(&path) {
                used.push(path);
            }
            context.commit_outcome(&reax_rules::Outcome::Engine(Outcome::Review {
                entry,
                review,
                block,
            }))?;
        }
        for path in used {
            fs::rename(path, path.with_added_extension(USED)).map_err(unusable(path))?;
        }
    }

    Ok(())
}

/// Renames the markers against an image, or they would undo a correction in its favour. A shadow
/// worker leaves them, since they may be upstream's.
pub fn retire_findings(config: &Config, digest: &Digest) -> Result<(), Cause> {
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
        "by the owner's review".into()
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
