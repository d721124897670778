//! `worker.toml`. The folder that holds it also holds the store and the secret.

use std::path::{Path, PathBuf};

use reax_api::ApiSettings;
use reax_common::files;
use reax_jobs::engine::{EngineSettings, HostSettings};
use reax_jobs::model_files::ModelSettings;
use reax_jobs::sandbox::SandboxSettings;
use reax_rules::engine::Track;
use reax_rules::{Rulebook, Rules};
use sealed_pools::PoolPaths;
use serde::Deserialize;

use super::notify::NotifySettings;
use super::remote::{RemoteSettings, parse_key};
use super::tables::{CanarySettings, PoolSettings, WorkerSettings};
use super::{rulebook, variables};
use crate::chain::ChainSettings;

pub const FILE_NAME: &str = "worker.toml";
pub const TEMPLATE: &str = include_str!("worker.toml");
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {path} (pass --config FILE, or make one with `reax-worker init DIR`)")]
    Read {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("{path} is not a valid config{}", suggestion(.source.message()).unwrap_or_default())]
    Parse {
        path: PathBuf,
        source: toml::de::Error,
    },
    #[error("{0}")]
    Value(String),
}

/// An error quotes its line, and a service's errors go into its log.
fn without_webhook(error: toml::de::Error) -> toml::de::Error {
    if !error.to_string().to_lowercase().contains("hook") {
        return error;
    }
    serde::de::Error::custom("the webhook's line must be `webhook_url = \"URL\"`, under [notify]")
}

/// A hint for serde's error about an unknown key or value. That error quotes the unknown name first,
/// and then each known one.
fn suggestion(message: &str) -> Option<String> {
    let mut names = message
        .strip_prefix("unknown ")?
        .split('`')
        .skip(1)
        .step_by(2);
    let unknown = names.next()?;
    let table_of = |table: &'static str| {
        let (name, keys) = table.split_once(']')?;
        keys.contains(&format!(" {unknown} = ")).then_some(name)
    };
    let scored = names.map(|name| (strsim::jaro_winkler(unknown, name), name));
    match (
        TEMPLATE.split("\n[").find_map(table_of),
        scored.max_by(|a, b| a.0.total_cmp(&b.0)),
    ) {
        (Some(table), _) => Some(format!(" (does `{unknown}` belong under [{table}]?)")),
        (_, Some((likeness, name))) if likeness > 0.7 => Some(format!(" (did you mean `{name}`?)")),
        _ => None,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(skip)]
    pub dir: PathBuf,
    /// Upstream's state folder, if the worker only runs beside it and publishes nothing.
    #[serde(skip)]
    pub shadow: Option<PathBuf>,
    pub worker: WorkerSettings,
    pub api: ApiSettings,
    pub chain: ChainSettings,
    pub pools: PoolSettings,
    pub models: ModelSettings,
    pub sandbox: SandboxSettings,
    pub canary: CanarySettings,
    pub engine: EngineSettings,
    pub remote: RemoteSettings,
    pub notify: NotifySettings,
    pub rulebook: Rulebook,
}

impl Config {
    /// Reads the file and makes every path in it absolute.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let unreadable = |source| ConfigError::Read {
            path: path.into(),
            source,
        };
        let text = files::read_text(path, MAX_BYTES).map_err(unreadable)?;
        let invalid = |source| ConfigError::Parse {
            path: path.into(),
            source: without_webhook(source),
        };
        let mut table: toml::Table = text.parse().map_err(invalid)?;
        rulebook::inherit(&mut table);
        let variables = variables::apply(&mut table).map_err(ConfigError::Value)?;
        let mut config: Self = table.try_into().map_err(|error: toml::de::Error| {
            // Only an error in the text itself has its line.
            let in_text = toml::from_str::<Self>(&text).err();
            match in_text.filter(|in_text| in_text.message() == error.message()) {
                Some(in_text) => invalid(in_text),
                None if variables.is_empty() => invalid(error),
                None => ConfigError::Value(format!(
                    "with {}: {}",
                    variables.join(", "),
                    without_webhook(error)
                )),
            }
        })?;
        parse_key(&config.remote.approval_key)
            .map_err(|cause| ConfigError::Value(format!("remote.approval_key: {cause}")))?;
        (config.notify.webhook_url())
            .map_err(|cause| ConfigError::Value(format!("notify.webhook_url: {cause}")))?;
        let is_real_chain = !config.chain.endpoints.is_empty();
        config.models.settle_bases(is_real_chain);
        (config.sandbox.settle_cards(&config.engine.gpu)).map_err(ConfigError::Value)?;
        config.dir = path.canonicalize().map_err(unreadable)?;
        config.dir.pop();
        let paths = [
            Some(&mut config.pools.v5_dir),
            Some(&mut config.pools.sealed_dir),
            config.pools.panel.as_mut(),
            config.api.token_file.as_mut(),
            Some(&mut config.remote.dir),
            Some(&mut config.remote.approvals),
            config.sandbox.runner.as_mut(),
            config.sandbox.kubernetes.kubeconfig.as_mut(),
            Some(&mut config.sandbox.kubernetes.volume_dir),
        ];
        for path in paths
            .into_iter()
            .flatten()
            .chain(config.chain.paths())
            .chain(config.models.paths())
            .chain(config.engine.paths())
        {
            *path = config.dir.join(&path);
        }
        Ok(config)
    }

    pub fn pool_paths(&self) -> PoolPaths {
        let PoolSettings {
            v5_dir,
            sealed_dir,
            panel,
            ..
        } = self.pools.clone();
        PoolPaths {
            v5_dir,
            sealed_dir,
            panel,
        }
    }

    pub fn engine_host(&self, track: &Track) -> HostSettings {
        self.engine.host(&self.sandbox, track)
    }

    pub fn rules_now(&self) -> &Rules {
        self.rulebook.at(jiff::Timestamp::now())
    }

    pub fn store_path(&self) -> PathBuf {
        self.dir.join("store.sqlite")
    }

    /// Where the approvals of held awards wait.
    pub fn kept_approvals_path(&self) -> PathBuf {
        self.dir.join("approvals.kept.json")
    }

    /// Miners can train on the public generators, so their items must not decide pay.
    pub fn allows_generated_items(&self) -> bool {
        self.worker.trial || self.chain.endpoints.is_empty()
    }

    /// Where the owner leaves review markers.
    pub fn review_dir(&self) -> PathBuf {
        self.dir.join("review")
    }

    pub fn engine_review_dir(&self) -> PathBuf {
        self.engine
            .review_dir
            .clone()
            .unwrap_or_else(|| self.review_dir().join("engines"))
    }

    pub fn next_signing_key_path(&self) -> PathBuf {
        self.signing_key_path().with_added_extension("next")
    }

    pub fn signing_key_path(&self) -> PathBuf {
        self.dir.join("signing.key")
    }

    /// A private folder or file that lies in the validators' one, and would be copied with it.
    pub fn exposed_folder(&self) -> Option<&Path> {
        let pools = &self.pools;
        let models = &self.models;
        let engine = &self.engine;
        [
            &self.dir,
            &pools.v5_dir,
            &pools.sealed_dir,
            &models.folder,
            &models.cache,
        ]
        .into_iter()
        .chain([&engine.workdir, &engine.weights])
        .chain(
            [&engine.holdout, &engine.review_dir, &self.api.token_file]
                .into_iter()
                .flatten(),
        )
        .find(|path| self.is_exposed(path))
        .map(AsRef::as_ref)
    }

    pub fn is_exposed(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
        real(path).starts_with(real(&self.remote.dir))
    }

    pub fn secret_path(&self) -> PathBuf {
        self.dir.join("secret")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_template_shows_the_real_defaults() {
        let is_setting = |line: &&str| line.contains(" = ") && !line.starts_with(' ');
        let uncommented: Vec<_> = TEMPLATE
            .lines()
            .map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line))
            .collect();
        assert!(uncommented.contains(&"hub = true"));
        assert_eq!(
            toml::from_str::<Config>(&uncommented.join("\n")).unwrap(),
            Config::default()
        );
    }
}
