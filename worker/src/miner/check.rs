//! Everything that admission would find in a package, each finding with its remedy.

use std::path::Path;

use anyhow::Context;
use reax_common::text::error_chain;
use reax_jobs::model::runner;
use reax_jobs::model_files::{Cache, FetchError, Fetched, Hub, Pinned, Role, folder};
use reax_jobs::sandbox::{Sandbox, SandboxSettings};
use reax_protocol::answer::Abort;
use reax_protocol::inspect::{Inspection, ModelFacts};
use reax_rules::model::SandboxKind;
use reax_rules::model::admission::{
    Finding, Listing, check_against_base, check_entry, check_model, declared_base,
};
use reax_rules::{Hotkey, ModelRef, Repo, parse_commitment};
use serde::Serialize;

use super::default_bases::uploaded_base;
use super::local::{DeviceChoice, open_local_sandbox, open_on};
use super::locate::mountable;
use crate::exit;

#[derive(Default, Serialize)]
pub struct CheckReport {
    pub ok: bool,
    pub findings: Vec<Finding>,
    /// What admission would still look at.
    pub unchecked: Option<&'static str>,
    pub architecture: Option<String>,
    pub parameters: Option<u64>,
    /// The text to commit, for a repo that passes.
    pub commitment: Option<String>,
}

/// `model` is a folder or `REPO@REVISION`. With a `device`, the model also answers a question there.
pub async fn check_package(
    model: &Path,
    hotkey: &Hotkey,
    sandbox: SandboxKind,
    device: Option<DeviceChoice>,
) -> anyhow::Result<CheckReport> {
    let name = model.to_string_lossy();
    let on_hub = match name
        .split_once('@')
        .map(|(repo, revision)| (repo.parse(), revision))
    {
        _ if model.is_dir() => None,
        Some((Ok(repo), revision)) if !revision.is_empty() => Some((repo, revision)),
        _ => anyhow::bail!("{name} is not a folder, nor a Hub repo written OWNER/NAME@REVISION"),
    };
    let sandbox = match device {
        Some(device) => open_on(device, sandbox, None).await?,
        None => {
            open_local_sandbox(SandboxSettings {
                kind: sandbox,
                ..Default::default()
            })
            .await?
        }
    };
    let runs_model = device.is_some();
    let mut check = Check {
        sandbox,
        hotkey,
        runs_model,
        report: CheckReport::default(),
    };
    match on_hub {
        Some((repo, revision)) => check.repo(&repo, revision).await?,
        None => check.folder(model).await?,
    }
    let mut report = check.report;
    report.ok = report.findings.is_empty();
    report.commitment.take_if(|_| !report.ok);
    Ok(report)
}

struct Check<'a> {
    sandbox: Sandbox,
    hotkey: &'a Hotkey,
    runs_model: bool,
    report: CheckReport,
}

impl Check<'_> {
    async fn folder(&mut self, dir: &Path) -> anyhow::Result<()> {
        let cannot_read = || format!("cannot read the model folder {}", dir.display());
        let listing = folder::listing(dir).with_context(cannot_read)?;
        let (mounted, _staged) = mountable(dir)?;
        self.package(&mounted, &listing).await?;
        self.report.unchecked = Some("the base itself; check REPO@REV once you have uploaded");
        Ok(())
    }

    async fn repo(&mut self, repo: &Repo, revision: &str) -> anyhow::Result<()> {
        let hub = Hub::of_user().map_err(exit::host_fault)?.public_only();
        let fetched = async {
            let model = match revision.parse() {
                Ok(revision) => ModelRef {
                    repo: repo.clone(),
                    revision,
                },
                Err(_) => hub.resolve(repo, revision).await?,
            };
            self.commitment(&model);
            let fetched = fetch(&hub, &model, Role::Draft).await?;
            Ok::<_, FetchError>((uploaded_base(&hub, &model).await?, fetched))
        };
        let (upload, Fetched { dir, listing }) = match fetched.await {
            Ok(fetched) => fetched,
            Err(error) => {
                self.report
                    .findings
                    .extend(error.into_findings().map_err(exit::host_fault)?);
                self.report.unchecked = Some("what its files hold, and its base");
                return Ok(());
            }
        };
        self.report.findings.extend(upload);
        match self.package(&dir, &listing).await? {
            (inspection, Some(base)) => self.base(&hub, &base, inspection.model.ok()).await?,
            (_, None) => self.report.unchecked = Some("its base"),
        }
        Ok(())
    }

    fn commitment(&mut self, model: &ModelRef) {
        let text = model.commitment_text();
        if let Err(why) = parse_commitment(&[Some(text.clone())]) {
            let remedy = "rename the repo; OWNER/NAME may have 64 bytes";
            self.report.findings.push(Finding::new(
                format!("it cannot be committed: {why}"),
                remedy,
            ));
        }
        self.report.commitment = Some(text);
    }

    /// Also returns the declared base, if the manifest pins one.
    async fn package(
        &mut self,
        dir: &Path,
        listing: &Listing,
    ) -> anyhow::Result<(Inspection, Option<ModelRef>)> {
        let inspection = runner::inspect_entry(&self.sandbox, dir).await;
        let inspection = inspection.map_err(exit::host_fault)?;
        let findings = &mut self.report.findings;
        findings.extend(
            check_entry(listing, &inspection, self.hotkey)
                .err()
                .unwrap_or_default(),
        );
        let base = inspection.manifest.as_ref().ok().map(declared_base);
        let base = base.and_then(|base| base.map_err(|finding| findings.push(finding)).ok());
        if let Ok(model) = &inspection.model {
            self.report.architecture = Some(model.architecture.clone());
            self.report.parameters = Some(model.parameters);
            if self.runs_model {
                self.run_model(dir).await?;
            }
        }
        Ok((inspection, base))
    }

    async fn run_model(&mut self, dir: &Path) -> anyhow::Result<()> {
        match runner::answer_public_question(&self.sandbox, dir).await {
            Ok(()) => tracing::info!("the model answers a question"),
            Err(error)
                if matches!(
                    error.abort(),
                    Some(Abort::BadModel | Abort::TooLarge | Abort::Compute)
                ) =>
            {
                let problem = format!("it does not run here: {}", error_chain(&error));
                let remedy = "see that it fits this device's memory, and that transformers runs it";
                self.report.findings.push(Finding::new(problem, remedy));
            }
            Err(error) => return Err(exit::host_fault(error)),
        }
        Ok(())
    }

    async fn base(
        &mut self,
        hub: &Hub,
        base: &ModelRef,
        model: Option<ModelFacts>,
    ) -> anyhow::Result<()> {
        let checked = match fetch(hub, base, Role::Other).await {
            Ok(Fetched { dir, .. }) => {
                let inspection = runner::inspect(&self.sandbox, &dir).await;
                check_model(&inspection.map_err(exit::host_fault)?).cloned()
            }
            Err(error) => Err(error.into_findings().map_err(exit::host_fault)?),
        };
        match (checked, model) {
            (Ok(base), Some(model)) => {
                self.report
                    .findings
                    .extend(check_against_base(&model, &base).err());
            }
            (Ok(_), None) => {}
            (Err(findings), _) => self.report.findings.extend(findings.iter().map(|finding| {
                let remedy = "declare a public, ungated base that the worker can run, or ask the \
                              subnet's owner to place this one; until then the entry waits";
                Finding::new(format!("its base {base}: {}", finding.problem), remedy)
            })),
        }
        Ok(())
    }
}

/// The Hub is asked even for a cached model, which may have been fetched with a token.
async fn fetch(hub: &Hub, model: &ModelRef, role: Role) -> Result<Fetched, FetchError> {
    hub.confirm(model).await?;
    Cache::unlimited(hub.clone())
        .fetch(model, role, &Pinned::default)
        .await
}
