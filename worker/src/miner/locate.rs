//! Finds the files of a model that a miner names, and refuses one that cannot be run.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use reax_common::text::sanitize;
use reax_jobs::model::runner;
use reax_jobs::model_files::{Cache, FetchError, Hub, Pinned, Role, folder};
use reax_jobs::sandbox::Sandbox;
use reax_rules::Repo;
use reax_rules::model::admission::{Finding, check_model};
use tempfile::TempDir;

use crate::exit;

pub async fn require_runnable(
    sandbox: &Sandbox,
    model: &Path,
    name: impl Display,
) -> anyhow::Result<()> {
    let inspection = runner::inspect_unhashed(sandbox, model)
        .await
        .map_err(exit::host_fault)?;
    check_model(&inspection).map(drop).map_err(|findings| {
        let line =
            |finding: &Finding| format!("\n  {} ({})", sanitize(&finding.problem), finding.remedy);
        let findings: String = findings.iter().map(line).collect();
        exit::refused(anyhow!("{name} is refused:{findings}"))
    })
}

/// Returns the folder to mount. If `dir` cannot be mounted as it is, that is a temporary copy, which
/// lasts as long as the returned guard.
pub fn mountable(dir: &Path) -> anyhow::Result<(PathBuf, Option<TempDir>)> {
    let cannot_read = || format!("cannot read the model folder {}", dir.display());
    if folder::is_plain(dir).with_context(cannot_read)? {
        return Ok((dir.into(), None));
    }
    let guard = TempDir::new().map_err(exit::host_fault)?;
    let staged = guard.path().join("model");
    folder::stage(dir, &staged).with_context(cannot_read)?;
    Ok((staged, Some(guard)))
}

pub async fn locate(model: &Path) -> anyhow::Result<(PathBuf, Option<TempDir>)> {
    if model.is_dir() {
        return mountable(model);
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
    Ok((fetched.dir, None))
}
