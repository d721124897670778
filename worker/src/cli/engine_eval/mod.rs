//! `engine-eval`, also installed as `reax-engine-eval`: the worker's measurement, with upstream's flags.

mod args;
mod line;
mod table;

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use reax_rules::Hotkey;
use reax_rules::engine::{EngineRules, ImageRef, Track, Verdict};
use sealed_pools::DrawSeed;
use sealed_pools::engine::Holdout;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::signals::until_done;
use super::{prepare, print};
use crate::config::Config;
use crate::exit;
use crate::jobs::engine::{
    self, EngineJob, Finding, HostSettings, Mode, Report, Source, read_holdout,
};
use args::Args;

const EXIT_HELP: &str = "Exit codes: 0 whatever the verdicts, 1 a bad value, missing weights or, \
    with --strict, a candidate that is not valid; 2 bad usage.";

/// Measure engine images against the reference, as the worker does
#[derive(clap::Parser)]
#[command(name = "reax-engine-eval", version, after_help = EXIT_HELP)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub struct EngineEval {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    args: Option<Args>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Fetch and verify a track's snapshots and reference images, and print the --weights value
    Prepare(prepare::Args),
}

/// The flags' values, checked.
struct Plan {
    rules: EngineRules,
    track: Track,
    overridden: Vec<String>,
    host: HostSettings,
    candidates: Vec<ImageRef>,
    models: Option<Vec<String>>,
    hotkey: Option<Hotkey>,
    holdout: Option<Holdout>,
    source: Option<Source>,
    bar: Option<f64>,
    seed: Option<u64>,
}

struct Outcome {
    candidate: ImageRef,
    report: Report,
    verdict: Verdict,
    /// `None` without a source, or if the image was refused before its files were known.
    source: Option<Vec<Finding>>,
    min_score: f64,
    session: String,
    /// `None` where it is secret.
    seed: Option<u64>,
}

pub fn run(command: EngineEval) -> anyhow::Result<()> {
    let args = match command {
        EngineEval {
            command: Some(Command::Prepare(args)),
            ..
        } => return prepare::run(args),
        EngineEval { args, .. } => args.context("name a --candidate")?,
    };
    let rules = match &args.config {
        Some(path) => Config::load(path)
            .map_err(exit::refused)?
            .rules_now()
            .engine
            .clone(),
        None => EngineRules::default(),
    };
    let track = find_track(&rules, &args)?;
    let plan = Plan::new(&args, args.rules(rules), track).map_err(exit::refused)?;
    let mut summary = plan.header();
    if plan.track.is_composite() {
        eprintln!("{summary}");
    }
    let mut all_valid = true;
    let mut results = Vec::new();
    for candidate in &plan.candidates {
        let outcome = until_done(async { Ok(plan.evaluate(candidate, args.official).await) })?;
        if outcome.report.lacks_weights {
            return Err(exit::refused(anyhow!(
                "{}; see --weights and --models",
                outcome.reason()
            )));
        }
        eprintln!("{}", table::table(&outcome, &plan.track));
        print(results.push_mut(line::line(&outcome, &plan.track)))?;
        args.dump
            .iter()
            .try_for_each(|folder| dump(&outcome, folder))
            .map_err(exit::refused)?;
        all_valid &= outcome.verdict == Verdict::Valid
            && outcome.source.iter().flatten().all(Finding::is_packaged);
    }
    if let Some(path) = &args.out {
        line::extend(&mut summary, plan.references());
        summary["results"] = results.into();
        let written = std::fs::write(path, format!("{summary:#}\n"));
        written
            .with_context(|| format!("cannot write {}", path.display()))
            .map_err(exit::refused)?;
    }
    if args.strict && !all_valid {
        Err(exit::refused(anyhow!(
            "not every candidate is valid, or its source has findings"
        )))
    } else {
        Ok(())
    }
}

/// Its errors are of usage.
fn find_track(rules: &EngineRules, args: &Args) -> anyhow::Result<Track> {
    let track = rules
        .track(&args.track)
        .map_err(|cause| anyhow!("--track: {cause}"))?;
    let is_published = !rules.tracks.contains(&track);
    if let [only] = &track.models[..]
        && is_published
        && args.reference.is_none()
        && !args.official
    {
        bail!(
            "--reference is required for {}; the published one is {}",
            track.name,
            only.reference
        );
    }
    Ok(track)
}

impl Plan {
    fn new(args: &Args, rules: EngineRules, mut track: Track) -> anyhow::Result<Self> {
        let overridden = args.amend(&mut track)?;
        let models = args
            .models
            .as_deref()
            .map(|names| track.declared(Some(names)))
            .transpose();
        let models = models.map_err(|cause| anyhow!("--models: {cause}"))?;
        let candidate = |text: &String| {
            text.parse()
                .with_context(|| format!("--candidate {text:?}"))
        };
        let bar = |text: &String| {
            text.parse()
                .ok()
                .filter(|bar: &f64| bar.is_finite() && *bar > 0.0)
        };
        let folder = args
            .out
            .as_deref()
            .and_then(Path::parent)
            .filter(|it| !it.as_os_str().is_empty());
        ensure!(
            folder.is_none_or(Path::is_dir),
            "--out: its folder does not exist"
        );
        Ok(Self {
            host: args.host(&track, models.as_deref())?,
            candidates: args
                .candidate
                .iter()
                .map(candidate)
                .collect::<Result<_, _>>()?,
            hotkey: args
                .hotkey
                .clone()
                .map(Hotkey::try_from)
                .transpose()
                .context("--hotkey")?,
            holdout: args
                .holdout
                .as_deref()
                .map(|path| read_holdout(path, mode(args.official)).context("--holdout"))
                .transpose()?,
            source: args.source.as_deref().map(Source::read).transpose()?,
            bar: args
                .bar
                .as_ref()
                .map(|it| bar(it).context("--bar must be a positive number"))
                .transpose()?,
            seed: args
                .seed
                .as_deref()
                .map(str::parse)
                .transpose()
                .context("--seed must be a whole number")?,
            rules,
            track,
            overridden,
            models,
        })
    }

    async fn evaluate(&self, candidate: &ImageRef, official: bool) -> Outcome {
        // Small enough for any JSON reader to hold exactly.
        let seed = (!official).then(|| self.seed.unwrap_or_else(|| rand::random::<u64>() >> 11));
        let secret = || DrawSeed::derive(&rand::random(), "", 0);
        let job = EngineJob {
            mode: mode(official),
            host: &self.host,
            rules: &self.rules,
            track: &self.track,
            candidate,
            hotkey: self.hotkey.as_ref(),
            models: self.models.as_deref(),
            holdout: self.holdout.as_ref(),
            seed: &seed.map_or_else(secret, DrawSeed::from_number),
            bars: self.bar.as_slice(),
            fetched: None,
            earlier: None,
        };
        let report = engine::evaluate(&job).await;
        let min_score = self.track.min_score().max(self.bar.unwrap_or(0.0));
        let (verdict, session) = (
            report.verdict(min_score),
            hex::encode(rand::random::<[u8; 8]>()),
        );
        let source = self.source.as_ref().filter(|_| !report.declared.is_empty());
        let source = source.map(|source| source.findings(&report.files));
        Outcome {
            candidate: candidate.clone(),
            report,
            verdict,
            source,
            min_score,
            session,
            seed,
        }
    }

    fn header(&self) -> Value {
        let Track { name, models, .. } = &self.track;
        if let [only] = &models[..] {
            return json!({"track": name, "params": only.params});
        }
        json!({
            "track": name,
            "composite_rules_sha256": hex::encode(Sha256::digest(json!(self.track).to_string())),
            "weights": models.iter().map(|it| (it.name.clone(), json!(it.weight))).collect::<Map<_, _>>(),
            "not_release_ready": [],
            "overridden_references": self.overridden,
            "declared_from": if self.models.is_some() { "--models" } else { "image label" },
        })
    }

    fn references(&self) -> Value {
        match &self.track.models[..] {
            [only] => json!({"reference": only.reference}),
            models => {
                let references = models
                    .iter()
                    .map(|it| (it.name.clone(), json!(it.reference)));
                json!({"references": references.collect::<Map<_, _>>()})
            }
        }
    }
}

impl Outcome {
    /// Empty for a valid image.
    fn reason(&self) -> String {
        match (&self.report.stop, self.report.estimate()) {
            (Some(stop), _) => stop.to_string(),
            (None, Some(estimate)) if self.verdict == Verdict::NoGain => format!(
                "every gate is passed, but the score {:.4} is under the {} that it needs",
                estimate.score, self.min_score
            ),
            (None, _) => String::new(),
        }
    }
}

fn mode(official: bool) -> Mode {
    if official {
        Mode::Official
    } else {
        Mode::Preview
    }
}

fn dump(outcome: &Outcome, folder: &Path) -> anyhow::Result<()> {
    for part in &outcome.report.parts {
        let path = folder.join(format!(
            "{:.12}-{}.jsonl",
            outcome.candidate.digest.as_str(),
            part.model
        ));
        let lines: String = part
            .worst
            .iter()
            .map(|it| format!("{}\n", line::worst_item(it)))
            .collect();
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, lines));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        tracing::info!("the worst items are in {}", path.display());
    }
    Ok(())
}
