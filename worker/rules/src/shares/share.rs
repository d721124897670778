//! Shares of the miners' emission, and why each is paid.

use serde::Serialize;

use crate::common::Competition;

/// The amounts and `inference` sum to 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shares {
    pub paid: Vec<Share>,
    /// Its own share, and every share that nobody may be paid.
    pub inference: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share {
    pub uid: u16,
    pub track: Competition,
    pub reason: Reason,
    pub amount: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Champion,
    /// Place 2 is the one that was dethroned last.
    FormerChampion {
        place: usize,
    },
    /// The part of a champion that is not approved yet.
    KeepShare,
    /// A keep-alive, as are the next two.
    AwaitsApproval,
    AwaitsSlot,
    AwaitsFirstResult,
}

pub(super) fn total(shares: &[Share]) -> f64 {
    shares.iter().map(|share| share.amount).sum()
}

/// Splits `cap` evenly among claims that exceed it. What a small claim leaves goes to the others.
pub(super) fn within_cap(mut claims: Vec<Share>, cap: f64) -> Vec<Share> {
    claims.sort_by(|a, b| a.amount.total_cmp(&b.amount));
    let mut left = cap;
    let count = claims.len();
    for (done, claim) in claims.iter_mut().enumerate() {
        claim.amount = claim.amount.min(left / (count - done) as f64);
        left -= claim.amount;
    }
    claims
}
