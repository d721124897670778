//! Keeps held and revoked approvals out of the owner's approvals file, which an unchanged validator reads itself.
//!
//! Their signatures wait in a private file of the worker's, with the last approvals file that was whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use reax_common::files;
use reax_common::text::error_chain;
use reax_rules::State;
use reax_rules::approval::{ApprovalError, ApprovalFile, MAX_FILE_BYTES, Withheld};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::Config;

/// It holds a whole approvals file as a JSON string, and the held entries.
const MAX_KEPT_BYTES: usize = 4 * MAX_FILE_BYTES;

/// Why the owner's file is not as validators should see it.
#[derive(Debug, thiserror::Error)]
pub enum ApprovalsProblem {
    #[error("{0} is missing, so a validator that reads it pays no title")]
    Missing(PathBuf),
    #[error("cannot read {path}, so a validator that reads it pays no title")]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{path} is malformed, so a validator that reads it pays no title")]
    Malformed {
        path: PathBuf,
        source: ApprovalError,
    },
    #[error(
        "cannot write {path}, so a validator that reads the approvals file may not follow a hold"
    )]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("cannot read {path}, which has the signatures of the held awards")]
    KeptUnreadable { path: PathBuf, source: io::Error },
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Kept {
    /// The text of the last approvals file that was whole.
    last_good: Option<String>,
    /// The entries that were taken out of the file.
    held: Vec<Value>,
}

/// The owner's approvals file, and what the worker keeps of it.
#[derive(Clone)]
pub struct OwnersApprovals {
    pub path: PathBuf,
    kept_path: PathBuf,
}

/// What validators should have.
pub struct Reconciled {
    /// `None` if the worker has never seen a whole approvals file.
    pub text: Option<String>,
    pub problem: Option<ApprovalsProblem>,
}

/// What a look at both files has found.
struct Reading {
    /// The owner's file, if it is whole.
    own: Result<String, ApprovalsProblem>,
    kept: Kept,
    /// The approvals without the held awards.
    wanted: Option<String>,
    held: Vec<Value>,
}

/// Whoever changes an approvals file holds this lock on its folder. Returns the file's real path too.
pub fn lock_approvals(path: &Path) -> io::Result<(PathBuf, File)> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let lock = File::open(path.parent().ok_or(io::ErrorKind::InvalidFilename)?)?;
    lock.lock()?;
    Ok((path, lock))
}

impl OwnersApprovals {
    pub fn of(config: &Config) -> Self {
        Self {
            path: config.remote.approvals.clone(),
            kept_path: config.kept_approvals_path(),
        }
    }

    /// What [`Self::reconcile`] would give. It changes nothing.
    pub fn look(&self, withheld: &[Withheld]) -> Reconciled {
        let Reading { own, wanted, .. } = self.read(withheld);
        Reconciled {
            problem: problem_of(own, wanted.is_some()),
            text: wanted,
        }
    }

    /// Takes the approvals of `withheld` out of the owner's file, and puts all others back. A missing file is
    /// written again. A malformed one is left for the owner, who may be editing it.
    pub fn reconcile(&self, withheld: &[Withheld]) -> Reconciled {
        let lock = lock_approvals(&self.path);
        let reading = self.read(withheld);
        let written = match lock {
            Ok((path, _lock)) => self.write(&path, &reading),
            Err(source) if reading.wanted.is_some() => Err(unwritable(&self.path)(source)),
            Err(_) => Ok(()),
        };
        let problem = match (written, reading.own) {
            (Err(problem), _) => Some(problem),
            (Ok(()), Ok(_) | Err(ApprovalsProblem::Missing(_))) => None,
            (Ok(()), Err(problem)) => Some(problem),
        };
        Reconciled {
            text: reading.wanted,
            problem,
        }
    }

    /// Fails if the worker's own file is damaged. [`Self::reconcile`] sets such a file aside.
    pub fn check_kept(&self) -> Result<(), ApprovalsProblem> {
        let path = self.kept_path.clone();
        let read = self.read_kept().map(drop);
        read.map_err(|source| ApprovalsProblem::KeptUnreadable { path, source })
    }

    fn read(&self, withheld: &[Withheld]) -> Reading {
        let own = self.read_own();
        let kept = self.read_kept().unwrap_or_default();
        let text = own.as_ref().ok().or(kept.last_good.as_ref());
        let Some((text, Ok(mut file))) = text.map(|text| (text, ApprovalFile::parse(text))) else {
            let held = kept.held.clone();
            return Reading {
                own,
                kept,
                wanted: None,
                held,
            };
        };
        let before = file.approvals.clone();
        file.approvals = joined(&before, &kept.held);
        let all = file.approvals.clone();
        file.withhold(withheld);
        let held = all
            .into_iter()
            .filter(|entry| !file.approvals.contains(entry))
            .collect();
        let wanted = match file.approvals == before {
            true => Some(text.clone()),
            false => serde_json::to_string_pretty(&file).ok(),
        };
        Reading {
            own,
            kept,
            wanted,
            held,
        }
    }

    fn read_own(&self) -> Result<String, ApprovalsProblem> {
        let path = self.path.clone();
        match files::read_text(&path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(ApprovalsProblem::Missing(path))
            }
            Err(source) => Err(ApprovalsProblem::Unreadable { path, source }),
            Ok(text) => match ApprovalFile::parse(&text) {
                Ok(_) => Ok(text),
                Err(source) => Err(ApprovalsProblem::Malformed { path, source }),
            },
        }
    }

    fn read_kept(&self) -> io::Result<Kept> {
        match files::read_text(&self.kept_path, MAX_KEPT_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Kept::default()),
            text => Ok(serde_json::from_str(&text?)?),
        }
    }

    /// A signature is written to its new place before it leaves the old one, so no crash loses it.
    fn write(&self, path: &Path, reading: &Reading) -> Result<(), ApprovalsProblem> {
        let Some(wanted) = &reading.wanted else {
            return Ok(());
        };
        let mut kept = Kept {
            last_good: Some(wanted.clone()),
            held: joined(&reading.kept.held, &reading.held),
        };
        if kept != reading.kept {
            self.write_kept(&kept)?;
        }
        let replace = || files::replace_public(path, wanted.as_bytes()).map_err(unwritable(path));
        match &reading.own {
            Ok(text) if text == wanted => {}
            Ok(_) => replace()?,
            Err(ApprovalsProblem::Missing(_)) => {
                replace()?;
                tracing::warn!(
                    "{} was missing; wrote its last version again",
                    path.display()
                );
            }
            Err(_) => return Ok(()),
        }
        if kept.held != reading.held {
            kept.held.clone_from(&reading.held);
            self.write_kept(&kept)?;
        }
        Ok(())
    }

    fn write_kept(&self, kept: &Kept) -> Result<(), ApprovalsProblem> {
        let path = &self.kept_path;
        let write = || {
            if let Err(error) = self.read_kept() {
                let aside = path.with_added_extension("damaged");
                fs::rename(path, &aside)?;
                tracing::error!(
                    "moved an unreadable file to {} ({error}); sign each held award again when you clear it",
                    aside.display()
                );
            }
            files::replace_private(path, &serde_json::to_vec_pretty(kept)?)
        };
        write().map_err(unwritable(path))
    }
}

/// For a command, which cannot count on a running worker. It fails only if a hold may have no effect.
pub fn apply_holds(config: &Config, state: &State) -> Result<(), ApprovalsProblem> {
    let withheld = state.withheld(config.rules_now());
    match OwnersApprovals::of(config).reconcile(&withheld).problem {
        Some(problem @ ApprovalsProblem::Unwritable { .. }) if !withheld.is_empty() => Err(problem),
        Some(problem) => {
            tracing::warn!("{}", error_chain(&problem));
            Ok(())
        }
        None => Ok(()),
    }
}

/// A file that has never been there is no problem: no award may have been signed yet.
fn problem_of(own: Result<String, ApprovalsProblem>, was_seen: bool) -> Option<ApprovalsProblem> {
    own.err()
        .filter(|problem| was_seen || !matches!(problem, ApprovalsProblem::Missing(_)))
}

fn joined(first: &[Value], second: &[Value]) -> Vec<Value> {
    let new = second.iter().filter(|entry| !first.contains(entry));
    first.iter().chain(new).cloned().collect()
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> ApprovalsProblem {
    move |source| ApprovalsProblem::Unwritable {
        path: path.into(),
        source,
    }
}
