//! Everything that admission would find in a package, each finding with its remedy.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Context;
use reax_common::text::error_chain;
use reax_jobs::model::runner;
use reax_jobs::model_files::{Cache, FetchError, Fetched, Hub, Pinned, Role, folder};
use reax_jobs::sandbox::Sandbox;
use reax_protocol::answer::Abort;
use reax_protocol::fingerprint::Outline;
use reax_protocol::inspect::Inspection;
use reax_rules::model::admission::{
    Finding, Listing, NotAModel, check_against_base, check_entry, check_model, declared_base,
};
use reax_rules::model::copies::{Comparison, CopyRules, Sameness, outline_obstacles};
use reax_rules::model::{ProbeKey, SandboxKind};
use reax_rules::{Hotkey, ModelRef, Repo, parse_commitment};
use serde::Serialize;

use super::default_bases::uploaded_base;
use super::local::{DeviceChoice, LocalRun, run_exit};
use super::locate::{locate, whole_folder};
use super::notes;
use crate::exit;

pub struct CheckOptions {
    /// A folder, or `REPO[@REVISION]`.
    pub model: PathBuf,
    pub hotkey: Hotkey,
    /// Where to read the base, in place of the repo that the manifest declares.
    pub base: Option<PathBuf>,
    pub sandbox: Option<SandboxKind>,
    /// Where the model is run. Without one, it is not.
    pub device: Option<DeviceChoice>,
}

#[derive(Default, Serialize)]
pub struct CheckReport {
    pub ok: bool,
    pub findings: Vec<Finding>,
    /// Why the entry would wait for the owner's review once it is admitted.
    pub holds: Vec<String>,
    /// What is neither refused nor held, but may be a mistake.
    pub notes: Vec<String>,
    /// What admission would still look at.
    pub unchecked: Option<&'static str>,
    pub architecture: Option<String>,
    pub parameters: Option<u64>,
    /// The text to commit, for a repo that passes.
    pub commitment: Option<String>,
}

pub async fn check_package(options: &CheckOptions) -> anyhow::Result<CheckReport> {
    let name = options.model.to_string_lossy();
    let (repo, revision) = name.split_once('@').unwrap_or((&name, "main"));
    let on_hub = match repo.parse() {
        _ if options.model.is_dir() => None,
        Ok(repo) if !revision.is_empty() => Some(repo),
        _ => anyhow::bail!("{name} is not a folder, nor a Hub repo written OWNER/NAME[@REVISION]"),
    };
    let run = LocalRun {
        device: options.device.unwrap_or_default(),
        sandbox: options.sandbox,
        image: None,
    };
    let sandbox = match options.device {
        Some(_) => run.open().await?,
        None => run.open_for_reading().await?,
    };
    let mut check = Check {
        sandbox,
        options,
        report: CheckReport::default(),
    };
    match on_hub {
        Some(repo) => check.repo(&repo, revision).await?,
        None => check.folder(&options.model).await?,
    }
    let mut report = check.report;
    notes::fold_checkpoints(&mut report.findings);
    report.ok = report.findings.is_empty();
    report.commitment.take_if(|_| !report.ok);
    Ok(report)
}

struct Check<'a> {
    sandbox: Sandbox,
    options: &'a CheckOptions,
    report: CheckReport,
}

/// A model's folder, and what the runner says of it.
struct Inspected<'a> {
    dir: &'a Path,
    inspection: Inspection,
}

impl Check<'_> {
    async fn folder(&mut self, dir: &Path) -> anyhow::Result<()> {
        let cannot_read = || format!("cannot read the model folder {}", dir.display());
        let listing = folder::listing(dir).with_context(cannot_read)?;
        let located = whole_folder(&self.sandbox, dir)?;
        let (model, _) = self.package(&located.dir, &listing).await?;
        match &self.options.base {
            Some(base) => self.named_base(&model, base).await?,
            None => {
                self.report.unchecked =
                    Some("the base itself; give --base, or check the repo once you have uploaded");
            }
        }
        Ok(())
    }

    async fn repo(&mut self, repo: &Repo, revision: &str) -> anyhow::Result<()> {
        let hub = Hub::of_user().map_err(exit::host_fault)?.public_only();
        let fetched = async {
            let model = pin(&hub, repo, revision).await?;
            self.commitment(&model);
            let fetched = fetch(&hub, &model, Role::Draft).await?;
            Ok::<_, FetchError>((uploaded_base(&hub, &model).await?, fetched))
        };
        let (upload, Fetched { dir, listing }) = match fetched.await {
            Ok(fetched) => fetched,
            // Without a revision, the name may as well be a mistyped folder.
            Err(FetchError::Unreachable) if self.options.model == Path::new(&repo.to_string()) => {
                anyhow::bail!("{repo} is not a folder, and the Hub has no public repo of that name")
            }
            Err(error) => {
                self.report
                    .findings
                    .extend(error.into_findings().map_err(exit::host_fault)?);
                self.report.unchecked = Some("what its files hold, and its base");
                if let Some(listing) = refused_listing(&hub, repo, revision).await {
                    self.report.notes = notes::of(&listing);
                }
                return Ok(());
            }
        };
        self.report.findings.extend(upload);
        let (model, declared) = self.package(&dir, &listing).await?;
        match (&self.options.base, declared) {
            (Some(base), _) => self.named_base(&model, base).await?,
            (None, Some(base)) => self.declared_base(&model, &hub, &base).await?,
            (None, None) => self.report.unchecked = Some("its base"),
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
    async fn package<'a>(
        &mut self,
        dir: &'a Path,
        listing: &Listing,
    ) -> anyhow::Result<(Inspected<'a>, Option<ModelRef>)> {
        let inspection = runner::inspect_entry(&self.sandbox, dir, None).await;
        let inspection = inspection.map_err(exit::host_fault)?;
        self.report.notes = notes::of(listing);
        self.hold_for_outline(inspection.outline, None);
        let findings = &mut self.report.findings;
        findings.extend(
            check_entry(listing, &inspection, &self.options.hotkey)
                .err()
                .unwrap_or_default(),
        );
        let base = inspection.manifest.as_ref().ok().map(declared_base);
        let base = base.and_then(|base| base.map_err(|finding| findings.push(finding)).ok());
        if let Ok(model) = &inspection.model {
            self.report.architecture = Some(model.architecture.clone());
            self.report.parameters = Some(model.parameters);
            if self.options.device.is_some() {
                self.run_model(dir).await?;
            }
        }
        Ok((Inspected { dir, inspection }, base))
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

    fn hold_for_outline(&mut self, model: Option<Outline>, base: Option<Outline>) {
        let obstacles = model.map(|model| outline_obstacles(model, base));
        self.report.holds = obstacles.into_iter().flatten().collect();
    }

    async fn named_base(&mut self, model: &Inspected<'_>, base: &Path) -> anyhow::Result<()> {
        let located = if base.is_dir() {
            whole_folder(&self.sandbox, base)?
        } else {
            locate(base).await?
        };
        self.base(model, &located.dir, base.display()).await
    }

    async fn declared_base(
        &mut self,
        model: &Inspected<'_>,
        hub: &Hub,
        base: &ModelRef,
    ) -> anyhow::Result<()> {
        match fetch(hub, base, Role::Other).await {
            Ok(Fetched { dir, .. }) => return self.base(model, &dir, base).await,
            Err(error) => self.refuse_base(base, &error.into_findings().map_err(exit::host_fault)?),
        }
        Ok(())
    }

    async fn base(
        &mut self,
        model: &Inspected<'_>,
        dir: &Path,
        name: impl Display,
    ) -> anyhow::Result<()> {
        let base = runner::inspect(&self.sandbox, dir).await;
        let base = base.map_err(exit::host_fault)?;
        self.hold_for_outline(model.inspection.outline, base.outline);
        match (check_model(&base), &model.inspection.model) {
            (Err(findings), _) => self.refuse_base(name, &findings),
            (Ok(base), Ok(facts)) => self
                .report
                .findings
                .extend(check_against_base(facts, base).err()),
            (Ok(_), Err(_)) => {}
        }
        self.report.unchecked = match self.options.device {
            None => Some("how its weights relate to its base's; give --device"),
            Some(_) if self.report.findings.is_empty() => {
                return self.compare_weights(model.dir, dir).await;
            }
            Some(_) => Some("how its weights relate to its base's; fix the findings first"),
        };
        Ok(())
    }

    fn refuse_base(&mut self, name: impl Display, findings: &[Finding]) {
        let remedy = "declare a public, ungated base that the worker can run, or ask the \
                      subnet's owner to place this one; until then the entry waits";
        let of_base = |finding: &Finding| {
            Finding::new(format!("its base {name}: {}", finding.problem), remedy)
        };
        self.report.findings.extend(findings.iter().map(of_base));
    }

    /// As the copy checks do, with the published rules and a key of no secret.
    async fn compare_weights(&mut self, model: &Path, base: &Path) -> anyhow::Result<()> {
        tracing::info!("taking the fingerprints of the model and its base");
        let key = ProbeKey::from_number(0);
        let rules = CopyRules::default();
        let take = |dir| runner::fingerprint(&self.sandbox, dir, &key);
        let base = take(base).await.map_err(run_exit)?;
        let model = take(model).await.map_err(run_exit)?;
        let sameness = Sameness::of(&base, &model, &rules);
        self.report
            .findings
            .extend(sameness.map(|sameness| match sameness {
                Sameness::Tensors => Finding::not_a_model(NotAModel::SameAsBase),
                Sameness::Function | Sameness::Rounded => Finding::new(
                    "its weights and answers are so close to its base's that it counts as the base",
                    "train for longer, or at a higher rate",
                ),
            }));
        let obstacle = Comparison::obstacle(&base, &model, &rules);
        let obstacle = obstacle.filter(|obstacle| !self.report.holds.contains(obstacle));
        self.report.holds.extend(obstacle);
        Ok(())
    }
}

async fn pin(hub: &Hub, repo: &Repo, revision: &str) -> Result<ModelRef, FetchError> {
    match revision.parse() {
        Ok(revision) => Ok(ModelRef {
            repo: repo.clone(),
            revision,
        }),
        Err(_) => hub.resolve(repo, revision).await,
    }
}

/// The files of a repo that was not downloaded, if the Hub lists them.
async fn refused_listing(hub: &Hub, repo: &Repo, revision: &str) -> Option<Listing> {
    let files = hub.list(&pin(hub, repo, revision).await.ok()?).await.ok()?;
    Some(Listing(
        files
            .into_iter()
            .map(|file| (file.path, file.size))
            .collect(),
    ))
}

/// The Hub is asked even for a cached model, which may have been fetched with a token.
async fn fetch(hub: &Hub, model: &ModelRef, role: Role) -> Result<Fetched, FetchError> {
    hub.confirm(model).await?;
    Cache::unlimited(hub.clone())
        .fetch(model, role, &Pinned::default)
        .await
}
