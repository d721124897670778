//! Admission: fetching, inspecting and fingerprinting an entry and its declared base.

use std::time::Duration;

use reax_protocol::inspect::{Inspection, ModelFacts};
use reax_rules::admission::{
    Finding, Listing, check_against_base, check_entry, check_model, declared_base,
};
use reax_rules::{AdmissionOutcome, Admitted, Entry, EntryId, Fault, ModelRef};

use super::pinned::{keep, models_of_draw};
use crate::common::text::error_chain;
use crate::jobs::model::ModelError;
use crate::jobs::model::runner::{self, ProbeKey, digest};
use crate::jobs::model_files::folder::Watched;
use crate::jobs::model_files::{FetchError, Pinned, Role};
use crate::scheduler::cycle::{Cause, Worker};

const PREFETCH_POLL: Duration = Duration::from_secs(1);

impl Worker {
    pub async fn admit(&self, entry: EntryId) -> Result<AdmissionOutcome, Cause> {
        use AdmissionOutcome::{BaseUnusable, Failed, Refused, RepoUnreachable, RevisionMissing};

        let subject = &self.state.entries[&entry];
        let commitment = &subject.commitment;
        let (dir, listing, inspection) = match self.inspect_entry(&commitment.model).await {
            Ok(inspected) => inspected,
            Err(ModelError::Fetch(FetchError::Refused(findings))) => {
                return Ok(Refused(Finding::problems(&findings)));
            }
            Err(ModelError::Fetch(FetchError::Unreachable)) => return Ok(RepoUnreachable),
            Err(ModelError::Fetch(FetchError::RevisionMissing)) => return Ok(RevisionMissing),
            Err(failure) => return Ok(Failed(self.blame(&commitment.model, failure).await?)),
        };
        // What upstream has admitted need only run here.
        let checked = match (&inspection.manifest, subject.was_checked_upstream()) {
            (Ok(manifest), true) => check_model(&inspection).map(|model| (model, manifest)),
            _ => check_entry(&listing, &inspection, &commitment.hotkey),
        };
        let (model, manifest) = match checked {
            Ok(checked) => checked,
            Err(findings) => return Ok(Refused(Finding::problems(&findings))),
        };
        let base = match declared_base(manifest) {
            Ok(base) => base,
            Err(finding) => return Ok(BaseUnusable(finding.problem)),
        };
        let base_model = match self.inspect_base(&base, &commitment.model).await? {
            Ok(base_model) => base_model,
            Err(outcome) => return Ok(outcome),
        };
        if let Err(finding) = check_against_base(model, &base_model) {
            return Ok(Refused(vec![finding.problem]));
        }
        if let Err(failure) = self
            .take_fingerprint((&commitment.model, &digest(model)), &dir)
            .await?
        {
            return Ok(Failed(self.blame(&commitment.model, failure).await?));
        }
        if let Err(fault) = self.take_known_bases().await? {
            return Ok(Failed(fault));
        }
        let key = ProbeKey::of_secret(&self.secret);
        let marks = self.records(&self.state, &key).marks(subject, &base)?;
        Ok(AdmissionOutcome::Admitted(Admitted {
            architecture: model.architecture.clone(),
            parameters: model.parameters,
            digest: digest(model),
            base,
            base_digest: digest(&base_model),
            marks: Some(marks.into()),
        }))
    }

    async fn inspect_entry(
        &self,
        model: &ModelRef,
    ) -> Result<(Watched, Listing, Inspection), ModelError> {
        let fetched = self.models.fetch(model, Role::Entry, &self.keep()).await?;
        let dir = fetched.watch()?;
        let inspection = runner::inspect_entry(&self.sandbox, &dir.path).await?;
        dir.is_unchanged()
            .then_some((dir, fetched.listing, inspection))
            .ok_or(ModelError::Changed)
    }

    /// No failure of a base is final for its entry.
    async fn inspect_base(
        &self,
        base: &ModelRef,
        entry: &ModelRef,
    ) -> Result<Result<ModelFacts, AdmissionOutcome>, Cause> {
        let unusable = |findings: Vec<Finding>| {
            AdmissionOutcome::BaseUnusable(Finding::problems(&findings).join("; "))
        };
        let mut keep = self.keep();
        keep.always.insert(entry);
        let failure = match self
            .models
            .fetch(base, Role::Other, &keep)
            .await
            .and_then(|it| it.watch())
        {
            Ok(dir) => match runner::inspect(&self.sandbox, &dir.path).await {
                Ok(inspection) => match check_model(&inspection) {
                    Ok(facts) => match self.take_fingerprint((base, &digest(facts)), &dir).await? {
                        Ok(()) => return Ok(Ok(facts.clone())),
                        Err(failure) => failure,
                    },
                    Err(findings) => return Ok(Err(unusable(findings))),
                },
                Err(error) => error.into(),
            },
            Err(error) => match error.into_findings() {
                Ok(findings) => return Ok(Err(unusable(findings))),
                Err(error) => error.into(),
            },
        };
        Ok(Err(match self.blame(base, failure).await? {
            Fault::Host => AdmissionOutcome::Failed(Fault::Host),
            Fault::Miner | Fault::Unknown => {
                AdmissionOutcome::BaseUnusable("it cannot be fetched and inspected".into())
            }
        }))
    }

    /// Downloads the entries that wait for admission, while a draw has the GPU. It may be dropped.
    /// It decides nothing: admission meets any failure again.
    pub async fn prefetch(&self) {
        let is_waiting =
            |it: &&Entry| it.stage.is_open() && it.package.is_none() && it.wait.is_none();
        let mut waiting: Vec<_> = self.state.entries.values().filter(is_waiting).collect();
        waiting.retain(|entry| entry.hold.is_none());
        waiting.sort_by_key(|entry| entry.commitment_order());
        // The draw's own models come first, for the link and for the cache's room.
        while !waiting.is_empty()
            && !models_of_draw(&self.state).all(|model| self.models.has(model))
        {
            tokio::time::sleep(PREFETCH_POLL).await;
        }
        let mut keep = self.keep();
        keep.always.extend(keep.if_possible.drain());
        for model in waiting.into_iter().map(|entry| &entry.commitment.model) {
            let Err(error) = self.models.fetch(model, Role::Entry, &keep).await else {
                continue;
            };
            tracing::debug!("{model} is not fetched ahead: {}", error_chain(&error));
            if error.into_findings().is_err() {
                return;
            }
        }
    }

    pub async fn fetch_and_inspect(
        &self,
        model: &ModelRef,
        role: Role,
    ) -> Result<(Watched, Inspection), ModelError> {
        let dir = self
            .models
            .fetch(model, role, &self.keep())
            .await?
            .watch()?;
        let inspection = runner::inspect(&self.sandbox, &dir.path).await?;
        Ok((dir, inspection))
    }

    fn keep(&self) -> Pinned<'_> {
        keep(&self.state, &self.config)
    }
}
