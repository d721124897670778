//! Asks the Hugging Face Hub what a repo holds at a pinned revision.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFClient, HFError, HFRepository, RepoTypeModel};
use reax_rules::model::admission::{Finding, NotAModel, is_downloaded};
use reax_rules::{ModelRef, Repo};
use serde::{Deserialize, Serialize};

use super::error::FetchError;

// hf-hub sets no timeout of its own.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_LISTED: usize = 10_000;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub path: String,
    pub size: u64,
    pub git_id: String,
    pub is_lfs: bool,
}

#[derive(Clone)]
pub struct Hub {
    client: HFClient,
    /// Where its downloads go.
    pub root: PathBuf,
    public_only: bool,
}

impl From<HFError> for FetchError {
    fn from(error: HFError) -> Self {
        match error {
            // hf-hub says this of any 404. It costs a coldkey its keep-alives, so the Hub must say so.
            HFError::RevisionNotFound {
                context: Some(reply),
                ..
            } if reply.error_code.as_deref() == Some("RevisionNotFound") => Self::RevisionMissing,
            HFError::AuthRequired { .. }
            | HFError::Forbidden { .. }
            | HFError::RepoNotFound { .. }
            | HFError::RevisionNotFound { .. }
            | HFError::EntryNotFound { .. } => Self::Unreachable,
            HFError::Http { context }
                if matches!(context.status.as_u16(), 401 | 403 | 404 | 410 | 451) =>
            {
                Self::Unreachable
            }
            error => Self::Hub(error),
        }
    }
}

pub async fn within<T, E: Into<FetchError>>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, FetchError> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| FetchError::TimedOut)?
        .map_err(Into::into)
}

impl Hub {
    pub fn new(endpoint: Option<String>, root: &Path) -> Result<Self, FetchError> {
        let builder = endpoint
            .into_iter()
            .fold(HFClient::builder(), |builder, url| builder.endpoint(url));
        let client = builder.retry_max_attempts(3).build()?;
        Ok(Self {
            client,
            root: root.into(),
            public_only: false,
        })
    }

    /// With the user's endpoint and token, for the commands that have no worker folder.
    pub fn of_user() -> Result<Self, FetchError> {
        Self::new(None, &hf_hub::hf_home().join("reax"))
    }

    /// Takes a private or gated repo for unreachable, whatever a token would open.
    pub fn public_only(self) -> Self {
        Self {
            public_only: true,
            ..self
        }
    }

    pub fn repo(&self, repo: &Repo) -> HFRepository<RepoTypeModel> {
        self.client.model(repo.owner(), repo.name())
    }

    /// The commit that a branch, tag or hash names now.
    pub async fn resolve(&self, repo: &Repo, revision: &str) -> Result<ModelRef, FetchError> {
        // The whole reply would hold the model card, which its miner could make unreadable.
        let keys = ["sha", "private", "gated"].map(String::from).to_vec();
        let on_hub = self.repo(repo);
        let info = on_hub.info().revision(revision).expand(keys).send();
        let info = within(LISTING_TIMEOUT, info).await?;
        let is_closed =
            info.private == Some(true) || info.gated.is_some_and(|gated| gated != false);
        if self.public_only && is_closed {
            return Err(FetchError::Unreachable);
        }
        let revision = info.sha.and_then(|sha| sha.parse().ok());
        let no_hash = || FetchError::Hub(HFError::Other("the reply has no commit hash".into()));
        Ok(ModelRef {
            repo: repo.clone(),
            revision: revision.ok_or_else(no_hash)?,
        })
    }

    /// Fails unless the revision is a commit that can be reached now.
    pub async fn confirm(&self, model: &ModelRef) -> Result<(), FetchError> {
        // A branch can be given a name that looks like a hash, and then be moved.
        if self.resolve(&model.repo, model.revision.as_str()).await? != *model {
            let finding = Finding::not_a_model(NotAModel::OtherRevision);
            return Err(FetchError::Refused(vec![finding]));
        }
        Ok(())
    }

    /// The architecture that the Hub reads from the model's config, if it tells one.
    pub async fn architecture(&self, model: &ModelRef) -> Result<Option<String>, FetchError> {
        let repo = self.repo(&model.repo);
        let info = repo.info().revision(model.revision.as_str());
        let info = within(
            LISTING_TIMEOUT,
            info.expand(vec!["config".to_owned()]).send(),
        )
        .await?;
        let config = info.config.unwrap_or_default();
        Ok(config["architectures"][0].as_str().map(Into::into))
    }

    /// A listing that lacks a size or a hash is the Hub's failure: nothing could be verified.
    pub async fn list(&self, model: &ModelRef) -> Result<Vec<Listed>, FetchError> {
        self.confirm(model).await?;
        let repo = self.repo(&model.repo);
        let tree = repo
            .list_tree()
            .revision(model.revision.as_str())
            .recursive(true)
            .send()?;
        let tree: Vec<_> = within(LISTING_TIMEOUT, tree.take(MAX_LISTED + 1).try_collect()).await?;
        if tree.len() > MAX_LISTED {
            let problem = format!("the repo lists over {MAX_LISTED} files");
            return Err(FetchError::refused(
                problem,
                "delete what the model does not need",
            ));
        }
        let files: Vec<_> = tree
            .into_iter()
            .filter_map(|entry| match entry {
                RepoTreeEntry::File {
                    path,
                    size,
                    oid,
                    lfs,
                    ..
                } => Some(Listed {
                    path,
                    size,
                    git_id: oid,
                    is_lfs: lfs.is_some(),
                }),
                RepoTreeEntry::Directory { .. } => None,
            })
            .collect();
        if let Some(Listed { path, .. }) = files.iter().find(|file| !is_safe_path(&file.path)) {
            let problem = format!("the path {path:?} is not a plain relative one");
            return Err(FetchError::refused(problem, "rename it or delete it"));
        }
        Ok(files)
    }
}

fn is_safe_path(path: &str) -> bool {
    let is_name = |part: &str| !["", ".", ".."].contains(&part) && part.len() <= MAX_NAME_BYTES;
    path.len() <= MAX_PATH_BYTES && !path.contains('\0') && path.split('/').all(is_name)
}

pub fn wanted(files: &[Listed]) -> Vec<Listed> {
    files
        .iter()
        .filter(|file| is_downloaded(&file.path))
        .cloned()
        .collect()
}
