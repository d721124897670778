//! From an outcome to its events and its record in the public log.

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256 as Hash;
use reax_rules::audit::{LOGIC_VERSION, Record};
use reax_rules::{Event, Outcome, Slip, decide};
use reax_store::{Journal, Private, Public, StoreError};
use sha2::{Digest, Sha256};

use crate::config::{Config, effective_rulebook};

/// Has the rules decide an outcome, and commits what they decide.
pub fn commit_outcome(
    journal: &mut Journal,
    config: &Config,
    outcome: &Outcome,
    now: Timestamp,
    private: Private,
) -> Result<(), StoreError> {
    // An audit refuses any other decision that is dated before an earlier record.
    let now = match outcome {
        Outcome::Slip(Slip::Clock { .. }) => now,
        _ => now.max(journal.log()?.latest_time()),
    };
    let (events, rules) = decide(journal.state(), &config.rulebook, outcome, now);
    let Some(record) = public_record(journal, config, outcome, &events)? else {
        return Ok(());
    };
    journal.commit(Public {
        at: now,
        rules,
        events: &events,
        records: &[record],
        private,
    })
}

/// `None` if the outcome changes nothing.
pub fn public_record(
    journal: &Journal,
    config: &Config,
    outcome: &Outcome,
    events: &[Event],
) -> Result<Option<Record>, StoreError> {
    let logged_neurons = journal.log()?.logged_neurons();
    Ok((!events.is_empty())
        .then(|| Record::of(outcome, events, logged_neurons, config.api.area_scores)))
}

/// Logs the owner's edits of the rulebook, or a new version of the logic. The config then has the logged rulebook.
pub fn announce_rulebook(
    journal: &mut Journal,
    config: &mut Config,
    secret: &[u8; 32],
    now: Timestamp,
) -> Result<(), StoreError> {
    // A clock that is behind must not rewrite what the log has decided by.
    let from = now.max(journal.log()?.latest_time());
    config.rulebook = effective_rulebook(&config.rulebook, journal.store(), journal.state(), from)?;
    let record = Record::Rulebook {
        versions: config.rulebook.versions().to_vec(),
        secret_sha256: Hash(Sha256::digest(secret).into()),
        logic: Some(LOGIC_VERSION),
    };
    if journal.log()?.rulebook() == Some(&record) {
        return Ok(());
    }
    journal.commit(Public {
        at: now,
        rules: config.rulebook.at(now),
        events: &[],
        records: &[record],
        private: Private::Nothing,
    })
}
