//! Measures engine images on a miner's own machine, as the worker does.

use anyhow::anyhow;
use reax_jobs::engine::{EngineJob, Finding, HostSettings, Mode, Report, Source, evaluate};
use reax_rules::engine::{EngineRules, Track, Verdict};
use reax_rules::{Hotkey, ImageRef};
use sealed_pools::DrawSeed;
use sealed_pools::engine::Holdout;

use crate::exit;

/// What is to be measured, and with what.
pub struct EnginePlan {
    pub mode: Mode,
    pub rules: EngineRules,
    pub track: Track,
    pub overridden: Vec<String>,
    pub host: HostSettings,
    pub candidates: Vec<ImageRef>,
    pub models: Option<Vec<String>>,
    pub hotkey: Option<Hotkey>,
    pub holdout: Option<Holdout>,
    pub source: Option<Source>,
    pub bar: Option<f64>,
    pub seed: Option<u64>,
}

pub struct EngineOutcome {
    pub candidate: ImageRef,
    pub report: Report,
    pub verdict: Verdict,
    /// `None` without a source, or if the image was refused before its files were known.
    pub source: Option<Vec<Finding>>,
    pub min_score: f64,
    pub session: String,
    /// The text to commit, or why there is none.
    pub commitment: Result<String, String>,
    /// `None` where it is secret.
    pub seed: Option<u64>,
}

impl EnginePlan {
    /// Measures the candidates in turn. `on_outcome` gets each outcome as soon as it is known.
    pub async fn evaluate_all(
        &self,
        mut on_outcome: impl FnMut(&EngineOutcome) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<EngineOutcome>> {
        let mut outcomes = Vec::new();
        for candidate in &self.candidates {
            let outcome = self.evaluate(candidate).await;
            if outcome.report.lacks_weights {
                return Err(exit::refused(anyhow!(
                    "{}; see --weights and --models",
                    outcome.reason()
                )));
            }
            on_outcome(&outcome)?;
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    async fn evaluate(&self, candidate: &ImageRef) -> EngineOutcome {
        // Small enough for any JSON reader to hold exactly.
        let seed = (self.mode == Mode::Preview)
            .then(|| self.seed.unwrap_or_else(|| rand::random::<u64>() >> 11));
        let secret = || DrawSeed::derive(&rand::random(), "", 0);
        let job = EngineJob {
            mode: self.mode,
            host: &self.host,
            rules: &self.rules,
            track: &self.track,
            candidate,
            hotkey: self.hotkey.as_ref(),
            models: self.models.as_deref(),
            holdout: self.holdout.as_ref(),
            seed: &seed.map_or_else(secret, DrawSeed::from_number),
            bars: self.bar.as_slice(),
            pulled_with: None,
            earlier: None,
        };
        let mut report = evaluate(&job).await;
        for part in &mut report.parts {
            part.holdout_speedup
                .take_if(|_| self.mode == Mode::Official);
        }
        if self.host.commands.is_some() {
            let warning = "a process ran in place of the image; commit only the digest of an \
                           image that you have pushed";
            report.notes.warnings.push(warning.into());
        }
        let published = EngineRules::default().registries;
        if self.mode == Mode::Preview
            && self.host.pull
            && !published.iter().any(|name| name == candidate.registry())
        {
            report.notes.warnings.push(format!(
                "under the published rules, the worker fetches only from {}",
                published.join(", ")
            ));
        }
        let min_score = self.track.min_score().max(self.bar.unwrap_or(0.0));
        let verdict = report.verdict(min_score);
        let session = hex::encode(rand::random::<[u8; 8]>());
        let source = self.source.as_ref().filter(|_| !report.declared.is_empty());
        let source = source.map(|source| source.findings(&report.files));
        EngineOutcome {
            candidate: candidate.clone(),
            commitment: self.commitment(candidate, verdict),
            report,
            verdict,
            source,
            min_score,
            session,
            seed,
        }
    }

    fn commitment(&self, candidate: &ImageRef, verdict: Verdict) -> Result<String, String> {
        let obstacle = match verdict {
            Verdict::Invalid => "the image is invalid",
            Verdict::Inconclusive | Verdict::Void => "the image was not measured",
            Verdict::Valid | Verdict::NoGain if !self.host.pull => {
                "the worker cannot fetch a local image; push it, and measure it without --no-pull"
            }
            Verdict::Valid | Verdict::NoGain => {
                let text = candidate.commitment_text(&self.track.name);
                return text.map_err(|cause| cause.to_string());
            }
        };
        Err(obstacle.into())
    }
}

impl EngineOutcome {
    /// Whether it is valid, and its source has no finding of its own.
    fn is_clean(&self) -> bool {
        self.verdict == Verdict::Valid && self.source.iter().flatten().all(Finding::is_packaged)
    }

    /// Empty for a valid image.
    pub fn reason(&self) -> String {
        match (&self.report.failure, self.report.estimate()) {
            (Some(failure), _) => failure.to_string(),
            (None, Some(estimate)) if self.verdict == Verdict::NoGain => format!(
                "every gate is passed, but the score {:.4} is under the {} that it needs",
                estimate.score, self.min_score
            ),
            (None, _) => String::new(),
        }
    }
}

/// The verdict of `--strict`.
pub fn require_clean(outcomes: &[EngineOutcome]) -> anyhow::Result<()> {
    if outcomes.iter().all(EngineOutcome::is_clean) {
        return Ok(());
    }
    Err(exit::refused(anyhow!(
        "not every candidate is valid, or its source has findings"
    )))
}
