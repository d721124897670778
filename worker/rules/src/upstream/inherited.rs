//! Entries that were taken over from upstream's files, until they have been fetched here.

use jiff::Timestamp;

use crate::common::{Fault, cut};
use crate::model::{
    self, AdmissionOutcome, DrawNumber, Entry, Event, Inherited, Stage, TrackRules, WaitReason,
};

impl Entry {
    /// What upstream said of it, until it is drawn here.
    pub(crate) fn as_inherited(&self) -> Option<&Inherited> {
        let is_untouched = self
            .results
            .iter()
            .all(|result| result.draw == DrawNumber::UPSTREAM);
        self.inherited
            .as_deref()
            .filter(|_| is_untouched && self.stage.is_open())
    }
}

/// For an entry that is no longer open. What upstream has decided stands, whatever is found here.
pub(crate) fn admit(
    entry: &Entry,
    outcome: &AdmissionOutcome,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let Some(inherited) = entry
        .inherited
        .as_deref()
        .filter(|_| entry.package.is_none())
    else {
        return Vec::new();
    };
    let reason = match outcome {
        AdmissionOutcome::Admitted(package) => {
            return vec![Event::Admitted {
                entry: entry.id,
                package: package.clone(),
            }];
        }
        AdmissionOutcome::Failed(Fault::Host) | AdmissionOutcome::BaseFailed(Fault::Host) => {
            let reason = WaitReason::Fault(Fault::Host);
            return vec![model::delay(entry, reason, rules.faults.retry_s, now)];
        }
        _ if entry.stage != Stage::Champion => {
            return vec![Event::Inherited {
                entry: entry.id,
                inherited: Inherited {
                    is_lost: true,
                    ..inherited.clone()
                },
            }];
        }
        AdmissionOutcome::RepoUnreachable | AdmissionOutcome::RevisionMissing => WaitReason::Repo,
        AdmissionOutcome::BaseUnusable(why) => WaitReason::Base(cut(why)),
        AdmissionOutcome::Refused(_)
        | AdmissionOutcome::NotAModel { .. }
        | AdmissionOutcome::BaseFailed(_)
        | AdmissionOutcome::Failed(_) => WaitReason::Fault(Fault::Unknown),
    };
    let mut events = model::charge_holder(entry, Fault::Unknown, rules, now);
    for event in &mut events {
        if let Event::Delayed { wait, .. } = event {
            wait.reason = reason.clone();
        }
    }
    events
}
