//! Compares two models as the worker's copy checks would.

use std::path::Path;

use reax_jobs::model::runner;
use reax_jobs::sandbox::Sandbox;
use reax_protocol::fingerprint::Fingerprint;
use reax_rules::model::ProbeKey;
use reax_rules::model::copies::{Comparison, CopyRules, Sameness};
use reax_store::Store;
use serde::Serialize;

use super::local::{LocalRun, run_exit};
use super::locate::{locate, require_runnable};
use crate::config::{Config, paths};
use crate::exit;

#[derive(Serialize)]
pub struct CompareReport {
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Whether the later model has the weights of the base. If that is a known base, it is refused.
    pub is_base: bool,
    /// Why the comparison cannot be relied on.
    pub warnings: Vec<String>,
}

pub struct Comparer {
    pub rules: CopyRules,
    key: ProbeKey,
    /// A worker's store, for the fingerprints that it has already.
    store: Option<Store>,
    run: LocalRun,
    /// Opened only for a model that the store lacks.
    sandbox: Option<Sandbox>,
}

impl Comparer {
    /// With a worker's secret and rules.
    pub fn of_worker(config: &Config, run: LocalRun) -> anyhow::Result<Self> {
        Ok(Self {
            rules: config.rules_now().copies.clone(),
            key: ProbeKey::of_secret(&paths::read_secret(config)?),
            store: Some(Store::open_read_only(&config.store_path())?),
            run,
            sandbox: None,
        })
    }

    /// With the published rules, and a key that anyone can repeat.
    pub fn public(seed: u64, run: LocalRun) -> Self {
        Self {
            rules: CopyRules::default(),
            key: ProbeKey::from_number(seed),
            store: None,
            run,
            sandbox: None,
        }
    }

    pub async fn compare(
        &mut self,
        base: &Path,
        earlier: &Path,
        later: &Path,
    ) -> anyhow::Result<CompareReport> {
        let base = self.fingerprint(base).await?;
        let earlier = self.fingerprint(earlier).await?;
        let later = self.fingerprint(later).await?;
        let warning = |(which, model)| {
            Some(format!(
                "the {which} model: {}",
                Comparison::obstacle(&base, model, &self.rules)?
            ))
        };
        Ok(CompareReport {
            comparison: Comparison::of(&base, &earlier, &later, &self.rules),
            is_base: Sameness::of(&base, &later, &self.rules).is_some(),
            warnings: [("earlier", &earlier), ("later", &later)]
                .into_iter()
                .filter_map(warning)
                .collect(),
        })
    }

    async fn fingerprint(&mut self, model: &Path) -> anyhow::Result<Fingerprint> {
        if let (Some(store), Ok(pinned)) = (&self.store, model.to_string_lossy().parse())
            && store.fingerprinted(&pinned)?.is_some()
        {
            return Ok(store.fingerprint(&self.key, &pinned)?);
        }
        let located = locate(model).await?;
        let sandbox = match &mut self.sandbox {
            Some(sandbox) => sandbox,
            none => none.insert(self.run.open_for_preview().await?),
        };
        let inspection = runner::inspect_unhashed(sandbox, &located.dir).await;
        require_runnable(&inspection.map_err(exit::host_fault)?, model.display())?;
        tracing::info!("taking the fingerprint of {}", model.display());
        runner::fingerprint(sandbox, &located.dir, &self.key)
            .await
            .map_err(run_exit)
    }
}
