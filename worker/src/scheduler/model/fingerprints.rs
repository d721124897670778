//! The copy checks' share of an admission: taking fingerprints, and tracing entries by them.

use reax_rules::copies::claims;
use reax_rules::{EntryId, Fault, ModelRef, Outcome, Review, State, decide};

use crate::common::text::error_chain;
use crate::copies::Records;
use crate::jobs::model::ModelError;
use crate::jobs::model::runner::{self, ProbeKey, digest};
use crate::jobs::model_files::Role;
use crate::jobs::model_files::folder::Watched;
use crate::scheduler::cycle::{Cause, Worker};
use crate::store::Private;

impl Worker {
    /// Stores the model's fingerprint, unless these very files have one.
    pub async fn take_fingerprint(
        &self,
        (model, digest): (&ModelRef, &str),
        dir: &Watched,
    ) -> Result<Result<(), ModelError>, Cause> {
        if self.store.fingerprinted(model)?.as_deref() == Some(digest) {
            return Ok(Ok(()));
        }
        let key = ProbeKey::of_secret(&self.secret);
        Ok(
            match runner::fingerprint(&self.sandbox, &dir.path, &key).await {
                _ if !dir.is_unchanged() => Err(ModelError::Changed),
                Ok(taken) => Ok(self.store.save_fingerprint(&key, (model, digest), &taken)?),
                Err(error) => Err(error.into()),
            },
        )
    }

    /// Without one of them, honest fine-tunes of it could be taken for copies of one another.
    pub async fn take_known_bases(&self) -> Result<Result<(), Fault>, Cause> {
        for base in &self.config.models.known_bases {
            if self.store.fingerprinted(base)?.is_some() {
                continue;
            }
            let problem = match self.fetch_and_inspect(base, Role::Other).await {
                Ok((dir, inspection)) => match inspection.model {
                    Ok(facts) => {
                        match self.take_fingerprint((base, &digest(&facts)), &dir).await? {
                            Ok(()) => continue,
                            Err(failure) => error_chain(&failure),
                        }
                    }
                    Err(reasons) => reasons.join("; "),
                },
                Err(failure) => error_chain(&failure),
            };
            tracing::warn!(
                "no entry is admitted while {base} of models.known_bases fails: {problem}"
            );
            return Ok(Err(Fault::Host));
        }
        Ok(Ok(()))
    }

    pub fn records<'a>(&'a self, state: &'a State, key: &'a ProbeKey) -> Records<'a> {
        Records {
            store: &self.store,
            key,
            state,
            known_bases: &self.config.models.known_bases,
        }
    }

    /// An admission and the lineages that follow from it are stored together, so that no restart
    /// leaves an entry untraced.
    pub async fn admit_and_trace(&mut self, id: EntryId) -> Result<(), Cause> {
        let outcome = Outcome::Admission(id, self.admit(id).await?);
        let (now, key) = (self.clock.now(), ProbeKey::of_secret(&self.secret));
        let (mut events, rules) = decide(&self.state, &self.config.rulebook, &outcome, now);
        let rules = rules.clone();
        let mut records = Vec::from_iter(self.ledger().public_record(&outcome, &events));
        let mut state = self.state.clone();
        events.iter().for_each(|event| state.apply(now, event));
        let admitted = state
            .entries
            .get(&id)
            .filter(|entry| entry.marks().is_some());
        for entry in admitted
            .into_iter()
            .flat_map(|entry| claims::affected_by(&state, entry))
        {
            let lineage = self.records(&state, &key).trace(entry, &rules.copies)?;
            let traced = Outcome::Review(entry.id, Review::Lineage(lineage));
            let (found, _) = decide(&state, &self.config.rulebook, &traced, now);
            records.extend(self.ledger().public_record(&traced, &found));
            events.extend(found);
        }
        Ok(self
            .ledger()
            .record(now, &rules, &events, &records, Private::Nothing)?)
    }
}
