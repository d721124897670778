//! Examines the base that an entry declares.

use std::cell::RefCell;
use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use reax_jobs::model::{ModelError, digest};
use reax_jobs::model_files::Role;
use reax_protocol::inspect::ModelFacts;
use reax_rules::model::AdmissionOutcome;
use reax_rules::model::admission::{Finding, check_model};
use reax_rules::{Fault, ModelRef};
use reax_store::StoreError;

use super::blame::blame;
use super::files::{at_hand, inspect, last_inspected};
use super::fingerprints::{Untaken, take_fingerprint};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::locks::Work;
use crate::scheduler::pinned::Purpose;

/// The bases that have just failed, so that one hang is waited for once, however many entries declare it.
#[derive(Default)]
pub struct BaseFailures(RefCell<HashMap<ModelRef, (Timestamp, Fault)>>);

impl BaseFailures {
    fn recent(&self, context: &Context, base: &ModelRef) -> Option<Fault> {
        let now = context.clock.now();
        let retry_s = context.config().rulebook.at(now).faults.retry_s;
        let lasts = SignedDuration::ZERO..SignedDuration::from_secs(retry_s.into());
        let mut failures = self.0.borrow_mut();
        failures.retain(|_, (at, _)| lasts.contains(&now.duration_since(*at)));
        failures.get(base).map(|(_, fault)| *fault)
    }
}

/// No failure of a base rejects its entry, but failures that cost time add up.
pub async fn examine_base(
    context: &Context,
    failures: &BaseFailures,
    base: &ModelRef,
) -> Result<Result<ModelFacts, AdmissionOutcome>, Cause> {
    let _lock = context.locks.take(Work::AsBase(base.clone())).await;
    if let Some(facts) = seen_before(context, base)? {
        return Ok(Ok(facts));
    } else if let Some(fault) = failures.recent(context, base) {
        return Ok(Err(AdmissionOutcome::BaseFailed(fault)));
    }
    let examined = examine_anew(context, base).await?;
    if let Err(AdmissionOutcome::BaseFailed(fault)) = examined {
        let failure = (context.clock.now(), fault);
        failures.0.borrow_mut().insert(base.clone(), failure);
    }
    Ok(examined)
}

/// A base that was evicted is fetched again only for a draw.
fn seen_before(context: &Context, base: &ModelRef) -> Result<Option<ModelFacts>, StoreError> {
    let noted = match context.models.locate(base) {
        Some(_) => at_hand(context, base)?.map(|(_, noted)| noted),
        None => last_inspected(context, base)?,
    };
    let facts = noted.and_then(|noted| check_model(&noted.inspection).ok().cloned());
    let fingerprinted = context.store().fingerprinted(base)?;
    Ok(facts.filter(|facts| fingerprinted == Some(digest(facts))))
}

async fn examine_anew(
    context: &Context,
    base: &ModelRef,
) -> Result<Result<ModelFacts, AdmissionOutcome>, Cause> {
    let unusable = |findings: Vec<Finding>| {
        AdmissionOutcome::BaseUnusable(Finding::problems(&findings).join("; "))
    };
    let _in_use = context.pins.hold(base);
    let error = match inspect(context, base, Role::Other, Purpose::Other).await? {
        Ok(files) => {
            let facts = match check_model(&files.inspection) {
                Ok(facts) => facts,
                Err(findings) => return Ok(Err(unusable(findings))),
            };
            let taken = take_fingerprint(context, base, &digest(facts), &files.dir).await?;
            let failed = |untaken: Untaken| AdmissionOutcome::BaseFailed(untaken.fault);
            return Ok(taken.map(|()| facts.clone()).map_err(failed));
        }
        Err(ModelError::Fetch(error)) => match error.into_findings() {
            Ok(findings) => return Ok(Err(unusable(findings))),
            Err(error) => error.into(),
        },
        Err(error) => error,
    };
    let fault = blame(context, base, error, None).await?;
    Ok(Err(AdmissionOutcome::BaseFailed(fault)))
}
