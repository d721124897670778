//! Asks the Hugging Face Hub what a repo holds at a pinned revision.

use std::path::{Path, PathBuf};

use reax_rules::model::admission::{Finding, NotAModel, is_downloaded};
use reax_rules::{ModelRef, Repo};

use super::api::Listed;
use super::client::Client;
use super::control::{Control, Step};
use super::error::{FetchError, HubError};
use super::settings::ModelSettings;

const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Hub {
    pub(super) client: Client,
    pub(super) control: Control,
    /// Where its downloads go.
    pub root: PathBuf,
    public_only: bool,
}

impl Hub {
    pub fn new(endpoint: Option<String>, root: &Path) -> Result<Self, FetchError> {
        Self::with_settings(&ModelSettings {
            hub_endpoint: endpoint,
            cache: root.into(),
            ..ModelSettings::default()
        })
    }

    pub fn with_settings(settings: &ModelSettings) -> Result<Self, FetchError> {
        let client = Client::new(settings.hub_endpoint.clone(), settings.stall())?;
        let control_repo = settings.hub_control.clone().map(Into::into);
        Ok(Self {
            control: Control::new(client.clone(), control_repo),
            client,
            root: settings.cache.clone(),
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

    /// Fails unless the control repo can be looked up, listed and downloaded from.
    pub async fn check(&self) -> Result<(), FetchError> {
        for step in [Step::Info, Step::Listing, Step::File] {
            self.control.run(step).await?;
        }
        Ok(())
    }

    /// The commit that a branch, tag or hash names now.
    pub async fn resolve(&self, repo: &Repo, revision: &str) -> Result<ModelRef, FetchError> {
        let attempt = || async {
            let info = self.client.info(repo, revision).await?;
            if self.public_only && info.is_closed() {
                return Err(FetchError::Unreachable);
            }
            Ok(ModelRef {
                repo: repo.clone(),
                revision: info.sha.parse().or(Err(HubError::Malformed))?,
            })
        };
        self.control.judge(Step::Info, attempt).await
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
        let revision = model.revision.as_str();
        let attempt = || self.client.architecture(&model.repo, revision);
        self.control.judge(Step::Info, attempt).await
    }

    pub async fn list(&self, model: &ModelRef) -> Result<Vec<Listed>, FetchError> {
        self.confirm(model).await?;
        let attempt = || self.client.files(&model.repo, model.revision.as_str());
        let files = self.control.judge(Step::Listing, attempt).await?;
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
