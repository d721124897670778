//! One model on one draw: checking that its files are the admitted ones, and having it answer.

use std::collections::BTreeMap;
use std::time::Instant;

use reax_rules::{Fault, ModelRef};
use sealed_pools::Answers;

use crate::jobs::model::ModelError;
use crate::jobs::model::runner::{self, Provenance, digest};
use crate::jobs::model_files::Role;
use crate::jobs::model_files::folder::Watched;
use crate::pools::PreparedDraw;
use crate::scheduler::cycle::{Cause, Worker};

/// A model that can be served on the draw.
#[derive(Clone)]
pub enum Ready<'a> {
    /// A model answers a draw once: in another role, or after a restart, its answers are reused.
    Answered(Answers),
    Checked(Checked<'a>),
}

#[derive(Clone)]
pub struct Checked<'a> {
    model: &'a ModelRef,
    digest: &'a str,
    dir: Watched,
    file_sha256: BTreeMap<String, String>,
    runner_version: String,
}

impl Worker {
    /// Finds every failure that can be found without showing the model an item of the draw.
    pub async fn prepare<'a>(
        &self,
        live: &PreparedDraw,
        model: &'a ModelRef,
        admitted_digest: &'a str,
    ) -> Result<Result<Ready<'a>, Fault>, Cause> {
        if let Some(answers) = self.store.answers(live.number, model)? {
            return Ok(Ok(Ready::Answered(answers)));
        }
        let checked = match self.check(model, admitted_digest).await {
            Ok(checked) => self
                .repeat_failed_draw(live, model, &checked.dir.path)
                .await?
                .map(|()| checked),
            Err(failure) => Err(failure),
        };
        Ok(match checked {
            Ok(checked) => Ok(Ready::Checked(checked)),
            Err(failure) => Err(self.blame(model, failure).await?),
        })
    }

    /// Tries that failed before a restart count towards `tries`.
    pub async fn serve(
        &self,
        live: &PreparedDraw,
        ready: &Ready<'_>,
        tries: usize,
    ) -> Result<Result<Answers, Fault>, Cause> {
        let checked = match ready {
            Ready::Answered(answers) => return Ok(Ok(answers.clone())),
            Ready::Checked(checked) => checked,
        };
        loop {
            if let Some(answers) = self.store.answers(live.number, checked.model)? {
                return Ok(Ok(answers));
            }
            let faults = self.store.faults(live.number, checked.model)?;
            if faults.len() >= tries {
                return Ok(Err(Fault::of_tries(&faults)));
            }
            self.try_once(live, checked).await?;
        }
    }

    async fn check<'a>(
        &self,
        model: &'a ModelRef,
        admitted_digest: &'a str,
    ) -> Result<Checked<'a>, ModelError> {
        let (dir, inspection) = self.fetch_and_inspect(model, Role::Other).await?;
        let facts = inspection
            .model
            .ok()
            .filter(|facts| digest(facts) == admitted_digest);
        Ok(Checked {
            model,
            digest: admitted_digest,
            dir,
            file_sha256: facts.ok_or(ModelError::Changed)?.file_sha256,
            runner_version: inspection.runner_version,
        })
    }

    /// Stores either the answers or a fault.
    async fn try_once(&self, live: &PreparedDraw, checked: &Checked<'_>) -> Result<(), Cause> {
        let model = checked.model;
        let card = runner::card(&self.sandbox).await?;
        let started = Instant::now();
        let id = self.store.begin_try(live.number, model)?;
        let answered =
            match runner::answer(&self.sandbox, &checked.dir.path, &live.questions, |_| {}).await {
                _ if !checked.dir.is_unchanged() => Err(ModelError::Changed),
                Ok(answered) => Ok(answered),
                // A failing disk changes a file without a trace.
                Err(error) => Err(self
                    .check(model, checked.digest)
                    .await
                    .err()
                    .unwrap_or(error.into())),
            };
        let answered = match answered {
            Ok(answered) => answered,
            Err(failure) => {
                if matches!(&failure, ModelError::Run(error) if error.is_device_failure()) {
                    self.note_device_failure(model, live.number)?;
                }
                return Ok(self.store.fail_try(id, self.blame(model, failure).await?)?);
            }
        };
        let provenance = Provenance {
            file_sha256: checked.file_sha256.clone(),
            runner_version: checked.runner_version.clone(),
            sandbox: self.sandbox.settings().kind,
            image: self.sandbox.image().map(Into::into),
            device: answered.summary.device,
            card,
            dtype: answered.summary.dtype,
            pool_version: live.pool_version.clone(),
        };
        self.store
            .save_run(live.number, model, &provenance, &answered.into_answers())?;
        self.forget_device_failure(model)?;
        tracing::info!(
            "draw {}: {model} answered in {:.1?} on {}",
            live.number.0,
            started.elapsed(),
            runner::describe_device(provenance.card.as_ref()),
        );
        Ok(())
    }
}
