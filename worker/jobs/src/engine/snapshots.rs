//! Makes sure that the models' files are the pinned ones, before any image is judged by them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use reax_common::text::error_chain;
use reax_rules::Blamed;
use sha2::{Digest, Sha256};

use super::job::HostSettings;
use super::launch::Workdir;
use crate::model_files::folder::Watched;
use crate::model_files::snapshot::{SnapshotDefect, is_listed, verify};

/// The snapshots as they were when they were checked.
pub struct Snapshots(Vec<Watched>);

impl Snapshots {
    /// A folder is hashed again only once one of its files has changed.
    pub async fn check(host: &HostSettings, workdir: &Workdir) -> Result<Self, Blamed> {
        let mut watched = Vec::new();
        for dir in host.snapshots.values().collect::<BTreeSet<_>>() {
            watched.push(check_one(dir, workdir).await.map_err(|defect| {
                Blamed::host(format!(
                    "cannot read a pinned snapshot: {}; run `reax-engine-eval prepare`",
                    error_chain(&defect)
                ))
            })?);
        }
        Ok(Self(watched))
    }

    /// Whether each is known to have all its files. One that was put there by hand is not.
    pub fn are_listed(&self) -> bool {
        self.0.iter().all(|watched| is_listed(&watched.path))
    }

    /// A failure is the host's if the files have changed under the engines.
    pub fn excuse(&self, failure: Blamed) -> Blamed {
        match self.0.iter().find(|watched| !watched.is_unchanged()) {
            Some(changed) => Blamed::host(format!(
                "{} has changed during the run: {failure}",
                changed.path.display()
            )),
            None => failure,
        }
    }
}

async fn check_one(dir: &Path, workdir: &Workdir) -> Result<Watched, SnapshotDefect> {
    let watched = Watched::new(dir.into())?;
    let name = hex::encode(Sha256::digest(dir.as_os_str().as_encoded_bytes()));
    let stamp = workdir.path().join(format!("snapshot-{name:.16}"));
    let is_known = fs::read_to_string(&stamp).is_ok_and(|known| known == watched.identity());
    if !is_known && is_listed(dir) {
        tracing::info!("checking {}", dir.display());
        verify(dir).await?;
        fs::write(stamp, watched.identity())?;
    }
    Ok(watched)
}
