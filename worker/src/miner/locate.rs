//! Finds the files of a model that a miner names, and refuses one that cannot be run.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use reax_common::text::sanitize;
use reax_jobs::model_files::{Cache, FetchError, Hub, Pinned, Role, folder};
use reax_jobs::sandbox::Sandbox;
use reax_protocol::inspect::Inspection;
use reax_rules::Repo;
use reax_rules::model::admission::{Finding, check_model};
use tempfile::TempDir;

use super::notes;
use crate::exit;

/// A folder that a sandbox can read.
pub struct Located {
    pub dir: PathBuf,
    /// Keeps `dir`, if that is a temporary copy.
    _staged: Option<TempDir>,
}

pub fn require_runnable(inspection: &Inspection, name: impl Display) -> anyhow::Result<()> {
    check_model(inspection).map(drop).map_err(|findings| {
        let line =
            |finding: &Finding| format!("\n  {} ({})", sanitize(&finding.problem), finding.remedy);
        let findings: String = findings.iter().map(line).collect();
        exit::refused(anyhow!("{name} is refused:{findings}"))
    })
}

/// Says whether a folder can be used as it is.
type IsUsable = fn(&Path) -> io::Result<bool>;

/// Weights are large, so a folder is copied only if the sandbox could not read it.
fn readable_by(sandbox: &Sandbox) -> IsUsable {
    match sandbox {
        Sandbox::Docker(_) | Sandbox::Kubernetes(_) => folder::is_plain,
        Sandbox::Process(_) => folder::has_no_links,
    }
}

/// Every file of the folder that admission would read.
pub fn whole_folder(sandbox: &Sandbox, dir: &Path) -> anyhow::Result<Located> {
    mountable(dir, readable_by(sandbox), folder::stage)
}

/// A folder or a Hub repo, to be run. It may hold files that admission would refuse.
pub async fn locate_to_run(sandbox: &Sandbox, model: &Path) -> anyhow::Result<Located> {
    let located = locate_with(model, readable_by(sandbox)).await?;
    if let Ok(listing) = folder::listing(&located.dir) {
        notes::unused_weights(&listing).for_each(|note| tracing::warn!("{note}"));
    }
    Ok(located)
}

/// A folder or a Hub repo, without the files of a format that admission would refuse.
pub async fn locate(model: &Path) -> anyhow::Result<Located> {
    locate_with(model, folder::is_plain).await
}

fn mountable(
    dir: &Path,
    is_usable: IsUsable,
    stage: fn(&Path, &Path) -> io::Result<()>,
) -> anyhow::Result<Located> {
    let cannot_read = || format!("cannot read the model folder {}", dir.display());
    if is_usable(dir).with_context(cannot_read)? {
        return Ok(Located {
            dir: dir.into(),
            _staged: None,
        });
    }
    let guard = TempDir::new().map_err(exit::host_fault)?;
    let staged = guard.path().join("model");
    stage(dir, &staged).with_context(cannot_read)?;
    Ok(Located {
        dir: staged,
        _staged: Some(guard),
    })
}

async fn locate_with(model: &Path, is_usable: IsUsable) -> anyhow::Result<Located> {
    if model.is_dir() {
        return mountable(model, is_usable, folder::stage_root);
    }
    let name = model.to_string_lossy();
    let (repo, revision) = name.split_once('@').unwrap_or((&name, "main"));
    let repo: Repo = repo
        .parse()
        .map_err(|_| anyhow!("{name} is not a folder or a Hub repo"))?;
    let fetch = async {
        let hub = Hub::of_user()?;
        let pinned = match name.parse() {
            Ok(pinned) => pinned,
            Err(_) => hub.resolve(&repo, revision).await?,
        };
        Cache::unlimited(hub)
            .fetch(&pinned, Role::Other, &Pinned::default)
            .await
    };
    let fetched = fetch.await.map_err(|error| {
        let mark = match error {
            FetchError::Refused(_) => exit::refused,
            FetchError::Unreachable | FetchError::RevisionMissing => exit::bad_input,
            _ => exit::host_fault,
        };
        mark(anyhow!(error).context(format!(
            "{name} is not a folder, and the Hub does not give it"
        )))
    })?;
    Ok(Located {
        dir: fetched.dir,
        _staged: None,
    })
}
