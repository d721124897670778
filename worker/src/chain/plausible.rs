//! What a snapshot says against itself, or against this machine's clock. A node's reader checks its own.

use jiff::{SignedDuration, Timestamp};

use super::settings::ChainSettings;
use super::snapshot::Snapshot;

/// A file may be kept by hand, so it may be much older than a node's block.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, thiserror::Error)]
pub enum Implausible {
    #[error(
        "UID {uid} has block {row}, which is after the snapshot's own block {block}; correct one of them"
    )]
    LateRow { uid: u16, row: u64, block: u64 },
    #[error(
        "the snapshot dates from {0:.0}, which is still to come; correct the clock, or the snapshot's `time`"
    )]
    Ahead(Timestamp),
    #[error(
        "the snapshot dates from {0:.0}, over 30 days ago; correct the clock, or supply a newer snapshot"
    )]
    Old(Timestamp),
}

impl Snapshot {
    pub fn check(&self, now: Timestamp, settings: &ChainSettings) -> Result<(), Implausible> {
        for row in &self.commitments {
            let latest = row.block.max(row.registered_block.unwrap_or(0));
            if latest > self.block {
                return Err(Implausible::LateRow {
                    uid: row.uid,
                    row: latest,
                    block: self.block,
                });
            }
        }
        match self.time {
            _ if self.confirms(now, settings) => Ok(()),
            Some(time) if time > now => Err(Implausible::Ahead(time)),
            Some(time) if now.duration_since(time) > MAX_AGE => Err(Implausible::Old(time)),
            _ => Ok(()),
        }
    }

    /// Whether its block was made just now. Then both the block and the clock are right.
    pub fn confirms(&self, now: Timestamp, settings: &ChainSettings) -> bool {
        self.time.is_some_and(|time| {
            now.duration_since(time).as_secs().unsigned_abs() <= settings.max_lag_s.into()
        })
    }
}
