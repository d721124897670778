//! What `run --shadow` says after each cycle.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::print;
use crate::common::files;
use crate::common::text::{error_chain, sanitize};
use crate::config::Config;
use crate::exit;
use crate::scheduler::Worker;
use crate::upstream::{ShadowReport, UpstreamFiles};

pub struct Shadow {
    upstream: PathBuf,
    out: PathBuf,
    /// What has been logged, so that each line is logged once.
    said: Vec<String>,
}

impl Shadow {
    pub fn open(upstream: &Path, config: &Config) -> anyhow::Result<Self> {
        UpstreamFiles::read(upstream).context("--shadow")?;
        Ok(Self {
            upstream: upstream.into(),
            out: config.dir.join("shadow.json"),
            said: Vec::new(),
        })
    }

    async fn report(&self, worker: &Worker) -> anyhow::Result<ShadowReport> {
        let report = worker
            .shadow_report(&UpstreamFiles::read(&self.upstream)?)
            .await?;
        let text = serde_json::to_string_pretty(&report)? + "\n";
        files::replace_public(&self.out, text.as_bytes())
            .with_context(|| format!("cannot write {}", self.out.display()))?;
        Ok(report)
    }

    pub async fn log(&mut self, worker: &Worker) {
        let lines = match self.report(worker).await {
            Ok(report) => report
                .differences
                .iter()
                .map(|it| sanitize(&it.to_string()))
                .collect(),
            Err(error) => vec![error_chain(&*error)],
        };
        lines
            .iter()
            .filter(|it| !self.said.contains(it))
            .for_each(|it| tracing::warn!("shadow: {it}"));
        self.said = lines;
    }

    /// Fails if anything differs.
    pub async fn print(&self, worker: &Worker) -> anyhow::Result<()> {
        let ShadowReport {
            compared,
            waiting,
            scores,
            differences,
        } = self.report(worker).await?;
        let (same, all) = (
            scores.iter().filter(|it| it.on_same_items).count(),
            scores.len(),
        );
        print(format_args!(
            "Decisions compared: {compared}; still to come: {waiting}. Scores compared: {all}, of which on the same items: {same}."
        ))?;
        differences
            .iter()
            .try_for_each(|it| print(sanitize(&it.to_string())))?;
        match differences.len() {
            0 => Ok(()),
            count => Err(exit::refused(anyhow!(
                "differences from upstream: {count}; see {}",
                self.out.display()
            ))),
        }
    }
}
