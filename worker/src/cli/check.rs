//! `check`: everything that admission would find in a package, each finding with its remedy.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use reax_protocol::answer::Abort;
use reax_protocol::inspect::{Inspection, ModelFacts};
use reax_rules::admission::{
    Finding, Listing, check_against_base, check_entry, check_model, declared_base,
};
use reax_rules::{Hotkey, ModelRef, Repo, commitment};
use serde::Serialize;

use super::eval::mountable;
use super::print;
use super::signals::until_done;
use crate::common::text::{error_chain, sanitize};
use crate::exit;
use crate::jobs::model::runner;
use crate::jobs::model_files::{Cache, FetchError, Fetched, Hub, Pinned, Role, folder};
use crate::jobs::sandbox::{Sandbox, SandboxKind, SandboxSettings};
use crate::miner::{DeviceChoice, open_local_sandbox, open_on};

#[derive(clap::Args)]
pub struct Args {
    /// A model folder, or a Hub repo at a commit, branch or tag
    #[arg(value_name = "DIR|REPO@REV")]
    model: PathBuf,
    /// The hotkey that will commit it
    #[arg(long, value_name = "SS58", value_parser = |text: &str| Hotkey::try_from(text.to_owned()))]
    hotkey: Hotkey,
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
    /// Also have the model answer a question there [default: it is not run]
    #[arg(long, value_enum)]
    device: Option<DeviceChoice>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct CheckReport {
    ok: bool,
    findings: Vec<Finding>,
    /// What admission would still look at.
    unchecked: Option<&'static str>,
    architecture: Option<String>,
    parameters: Option<u64>,
    /// The text to commit, for a repo that passes.
    commitment: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut report = until_done(check(&args))?;
    report.ok = report.findings.is_empty();
    report.commitment.take_if(|_| !report.ok);
    if args.json {
        print(format_args!("{:#}", serde_json::json!(report)))?;
    } else {
        report.lines().into_iter().try_for_each(print)?;
    }
    match report.findings.len() {
        0 => Ok(()),
        count => Err(exit::refused(anyhow!(
            "it would not be admitted; findings: {count}"
        ))),
    }
}

async fn check(args: &Args) -> anyhow::Result<CheckReport> {
    let name = args.model.to_string_lossy();
    let on_hub = match name
        .split_once('@')
        .map(|(repo, revision)| (repo.parse(), revision))
    {
        _ if args.model.is_dir() => None,
        Some((Ok(repo), revision)) if !revision.is_empty() => Some((repo, revision)),
        _ => anyhow::bail!("{name} is not a folder, nor a Hub repo written OWNER/NAME@REVISION"),
    };
    let sandbox = match args.device {
        Some(device) => open_on(device, args.sandbox, None).await?,
        None => {
            open_local_sandbox(SandboxSettings {
                kind: args.sandbox,
                ..Default::default()
            })
            .await?
        }
    };
    let runs_model = args.device.is_some();
    let mut check = Check {
        sandbox,
        hotkey: &args.hotkey,
        runs_model,
        report: CheckReport::default(),
    };
    match on_hub {
        Some((repo, revision)) => check.repo(&repo, revision).await?,
        None => check.folder(&args.model).await?,
    }
    Ok(check.report)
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
            fetch(&hub, &model, Role::Draft).await
        };
        let Fetched { dir, listing } = match fetched.await {
            Ok(fetched) => fetched,
            Err(error) => {
                self.report
                    .findings
                    .extend(error.into_findings().map_err(exit::host_fault)?);
                self.report.unchecked = Some("what its files hold, and its base");
                return Ok(());
            }
        };
        match self.package(&dir, &listing).await? {
            (inspection, Some(base)) => self.base(&hub, &base, inspection.model.ok()).await?,
            (_, None) => self.report.unchecked = Some("its base"),
        }
        Ok(())
    }

    fn commitment(&mut self, model: &ModelRef) {
        let text = model.commitment_text();
        if let Err(why) = commitment::submission(&[Some(text.clone())]) {
            let remedy = "rename the repo; OWNER/NAME may have 64 bytes";
            self.report.findings.push(Finding::new(
                format!("it cannot be committed: {why}"),
                remedy,
            ));
        }
        self.report.commitment = Some(text);
    }

    /// Also gives the declared base, if the manifest pins one.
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
        .fetch(model, role, &Pinned::default())
        .await
}

impl CheckReport {
    fn lines(&self) -> Vec<String> {
        let finding = |it: &Finding| format!("{}\n  fix: {}", sanitize(&it.problem), it.remedy);
        let mut lines: Vec<_> = self.findings.iter().map(finding).collect();
        if let (true, Some(name), Some(count)) = (self.ok, &self.architecture, self.parameters) {
            lines.push(format!("No findings: {name}, {count} parameters."));
        }
        lines.extend(self.unchecked.map(|what| format!("Not checked: {what}.")));
        lines.extend(self.commitment.iter().map(|text| format!("Commit: {text}")));
        lines
    }
}
