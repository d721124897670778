//! A shadow worker's report after each cycle.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use reax_common::files;
use reax_common::text::{error_chain, sanitize};

use super::differences::{ShadowReport, compare};
use super::rescore::rescore_models;
use super::state_files::{UpstreamFiles, state_after};
use crate::config::Config;
use crate::scheduler::Context;

pub struct Shadow {
    upstream: PathBuf,
    /// Where the report is written.
    pub out: PathBuf,
    /// So that each line is logged once.
    logged: Vec<String>,
}

impl Shadow {
    pub fn open(upstream: &Path, config: &Config) -> anyhow::Result<Self> {
        UpstreamFiles::read(upstream).context("--shadow")?;
        Ok(Self {
            upstream: upstream.into(),
            out: config.dir.join("shadow.json"),
            logged: Vec::new(),
        })
    }

    pub async fn report(&self, context: &Context) -> anyhow::Result<ShadowReport> {
        let upstream = UpstreamFiles::read(&self.upstream)?;
        let now = context.clock.now();
        let rules = &context.config().rulebook.at(now).clone();
        let theirs = state_after(&upstream.take_over(rules, now)?);
        let rescored = rescore_models(context, &upstream, rules).await?;
        let report = compare(&context.state(), &theirs, &rescored, rules);
        let text = serde_json::to_string_pretty(&report)? + "\n";
        files::replace_public(&self.out, text.as_bytes())
            .with_context(|| format!("cannot write {}", self.out.display()))?;
        Ok(report)
    }

    pub async fn log(&mut self, context: &Context) {
        let lines = match self.report(context).await {
            Ok(report) => report
                .differences
                .iter()
                .map(|difference| sanitize(&difference.to_string()))
                .collect(),
            Err(error) => vec![error_chain(&*error)],
        };
        for line in lines.iter().filter(|line| !self.logged.contains(line)) {
            tracing::warn!("shadow: {line}");
        }
        self.logged = lines;
    }
}
