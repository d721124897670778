//! Entries that were taken over from upstream's files, until they have been fetched here.

use jiff::Timestamp;
use reax_protocol::fingerprint::{Hashes, Sha256};
use serde::{Deserialize, Serialize};

use crate::copies::Marks;
use crate::{AdmissionOutcome, DrawNumber, Entry, Event, Fault, Rules, Stage, State};
use crate::{WaitReason, faults};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inherited {
    /// Named, unnamed and backbone, as far as the file has them.
    pub hashes: [Option<Sha256>; 3],
    /// Those that the track's own list gives this entry.
    pub other_hashes: Vec<Sha256>,
    pub parameters: Option<u64>,
    pub base_id: Option<Sha256>,
    /// When it was confirmed, and whether that was after its slot.
    pub confirmed: Option<(Timestamp, bool)>,
    /// The slot until which the commit cutoff held it.
    pub cutoff_hold: Option<Timestamp>,
    /// Whether it had passed upstream's admission and copy check.
    pub was_checked: bool,
    /// Whether it is decided and can no longer be fetched.
    pub is_lost: bool,
}

impl Inherited {
    /// A backbone that is the base's own belongs to no entry.
    pub(crate) fn owns(&self, later: &Marks) -> bool {
        let Hashes {
            named,
            unnamed,
            backbone,
        } = later.hashes;
        let backbone = Some(backbone).filter(|it| *it != later.nearest_base.hashes.backbone);
        self.all_hashes()
            .any(|hash| [Some(named), Some(unnamed), backbone].contains(&Some(hash)))
    }

    pub(crate) fn all_hashes(&self) -> impl Iterator<Item = Sha256> {
        self.hashes
            .iter()
            .flatten()
            .chain(&self.other_hashes)
            .copied()
    }
}

impl Entry {
    pub fn was_checked_upstream(&self) -> bool {
        self.inherited.as_ref().is_some_and(|it| it.was_checked)
    }

    /// What upstream said of it, until it is drawn here.
    pub(crate) fn as_inherited(&self) -> Option<&Inherited> {
        let is_untouched = self
            .results
            .iter()
            .all(|it| it.draw == DrawNumber::UPSTREAM);
        self.inherited
            .as_deref()
            .filter(|_| is_untouched && self.stage.is_open())
    }

    /// Whether it was decided upstream, and is only wanted for the copy checks.
    pub(crate) fn lacks_fingerprint(&self) -> bool {
        let can_be_had = self
            .inherited
            .as_ref()
            .is_some_and(|it| it.was_checked && !it.is_lost);
        !self.stage.is_in_play() && can_be_had && self.package.is_none()
    }
}

impl State {
    /// While there is one, no draw is made and nobody is crowned.
    pub fn unfetched_holders(&self) -> impl Iterator<Item = &Entry> {
        self.in_play(self.holders())
            .filter(|holder| holder.package.is_none())
    }
}

/// For an entry that is no longer open. What upstream has decided stands, whatever is found here.
pub(crate) fn admit(
    entry: &Entry,
    outcome: &AdmissionOutcome,
    rules: &Rules,
    now: Timestamp,
) -> Vec<Event> {
    let Some(inherited) = entry
        .inherited
        .as_deref()
        .filter(|_| entry.package.is_none())
    else {
        return Vec::new();
    };
    let wait = |reason| faults::delay(entry, reason, rules.faults.retry_s, now);
    vec![match outcome {
        AdmissionOutcome::Admitted(package) => Event::Admitted {
            entry: entry.id,
            package: package.clone(),
        },
        AdmissionOutcome::Failed(Fault::Host) => wait(WaitReason::Fault(Fault::Host)),
        _ if entry.stage != Stage::Champion => Event::Inherited {
            entry: entry.id,
            inherited: Inherited {
                is_lost: true,
                ..inherited.clone()
            },
        },
        AdmissionOutcome::RepoUnreachable | AdmissionOutcome::RevisionMissing => {
            wait(WaitReason::Repo)
        }
        AdmissionOutcome::BaseUnusable(why) => {
            faults::wait_for_base(entry, why, rules.faults.retry_s, now)
        }
        AdmissionOutcome::Refused(_) | AdmissionOutcome::Failed(_) => {
            wait(WaitReason::Fault(Fault::Unknown))
        }
    }]
}
