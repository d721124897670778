//! The canary: a pinned model answers a fixed set again, and must answer as it first did.

use std::num::NonZeroU32;

use reax_protocol::answer::DeviceKind;
use reax_protocol::device::Card;
use reax_rules::ModelRef;
use sealed_pools::Answers;
use serde::{Deserialize, Serialize};

use crate::common::text::error_chain;
use crate::config::paths::{self, Lock};
use crate::jobs::model::{ModelError, runner, samples};
use crate::jobs::model_files::Role;
use crate::scheduler::cycle::{Cause, Worker};
use crate::store::notes::Note;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CanarySettings {
    /// Otherwise a sample model that is built in.
    pub model: Option<ModelRef>,
    pub every_cycles: NonZeroU32,
    /// By how much any one probability may move.
    pub tolerance: f64,
}

impl Default for CanarySettings {
    fn default() -> Self {
        Self {
            model: None,
            every_cycles: const { NonZeroU32::new(8).unwrap() },
            tolerance: 0.01,
        }
    }
}

/// The first answers, which every later run is held against.
#[derive(Serialize, Deserialize)]
pub struct CanaryReference {
    /// Stands for the model and the questions.
    subject: String,
    answers: Answers,
}

impl Note for CanaryReference {
    const KIND: &str = "canary reference";
}

/// What the last run that passed was made with.
#[derive(Serialize, Deserialize)]
pub struct CanaryPass {
    setup: String,
    cycles_ago: u32,
}

impl Note for CanaryPass {
    const KIND: &str = "canary pass";
}

impl Worker {
    /// Runs it if the runner, the card, its driver or cuBLAS has changed, or if its cycle has come.
    /// After a failure it runs in every cycle, until it passes.
    pub async fn check_canary(&self) -> Result<(), Cause> {
        let settings = &self.config.canary;
        let setup = format!(
            "{:?}",
            (self.sandbox.identity(), self.card().await?, &settings.model)
        );
        let last = self
            .store
            .note::<CanaryPass>("")?
            .filter(|last| last.setup == setup);
        let cycles_ago = last.map(|last| last.cycles_ago + 1);
        let cycles_ago = cycles_ago.filter(|&ago| ago < settings.every_cycles.get());
        if cycles_ago.is_none() {
            self.store.remove_note::<CanaryPass>("")?;
            self.run_canary().await?;
        }
        Ok(self.store.set_note(
            "",
            &CanaryPass {
                setup,
                cycles_ago: cycles_ago.unwrap_or(0),
            },
        )?)
    }

    async fn card(&self) -> Result<Option<Card>, Cause> {
        if self.config.sandbox.device == DeviceKind::Cpu {
            return Ok(None);
        }
        let _lock = paths::turn(&self.config, Lock::Gpu).await?;
        Ok(runner::card(&self.sandbox).await?)
    }

    async fn run_canary(&self) -> Result<(), Cause> {
        let _lock = paths::turn(&self.config, Lock::Gpu).await?;
        let questions = samples::questions();
        let answered = async {
            let dir = match &self.config.canary.model {
                Some(model) => self.fetch_and_inspect(model, Role::Other).await?.0.path,
                None => self.sample_dir()?,
            };
            Ok::<_, ModelError>(runner::answer(&self.sandbox, &dir, &questions, |_| {}).await?)
        };
        let answers = match answered.await {
            Ok(answered) => answered.into_answers(),
            Err(ModelError::Run(error)) => return Err(error.into()),
            Err(failure) => return Err(Cause::Canary(error_chain(&failure))),
        };
        let model = self
            .config
            .canary
            .model
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        let subject = format!("{model} {}", questions.sha256());
        let reference = self
            .store
            .note::<CanaryReference>("")?
            .filter(|it| it.subject == subject);
        let Some(reference) = reference else {
            if answers.iter().all(Option::is_none) {
                return Err(Cause::Canary("it answers no question".into()));
            }
            tracing::info!("the canary's answers are kept as its reference");
            return Ok(self
                .store
                .set_note("", &CanaryReference { subject, answers })?);
        };
        let drift = runner::largest_difference(&reference.answers, &answers);
        tracing::debug!("the canary's answers have moved by {drift:.6} at most");
        if drift <= self.config.canary.tolerance {
            Ok(())
        } else {
            Err(Cause::Drift(drift))
        }
    }
}
