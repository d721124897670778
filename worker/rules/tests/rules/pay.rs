//! What the tests of shares have in common.

use ed25519_dalek::SigningKey;
use reax_rules::approval::{ApprovalFile, Approvals, Award};
use reax_rules::model::Commitment;
use reax_rules::shares::{Inference, Payroll, Shares};
use reax_rules::*;

use crate::world::World;

pub fn award(track: &str, hotkey: &Hotkey, submission_id: String) -> Award {
    let hotkey = hotkey.as_str().into();
    let track_id = track.into();
    Award {
        approved_at: 0,
        expires_at: None,
        hotkey,
        submission_id,
        track_id,
    }
}

pub fn model_award(commitment: &Commitment) -> Award {
    award(
        "generalist",
        &commitment.hotkey,
        commitment.model.to_string(),
    )
}

pub fn signed(awards: impl IntoIterator<Item = Award>) -> Approvals {
    let key = SigningKey::from_bytes(&[7; 32]);
    let mut file = ApprovalFile::default();
    file.approvals
        .extend(awards.into_iter().map(|award| award.sign(&key).unwrap()));
    Approvals::of(&file, &key.verifying_key())
}

pub fn typical(typical: f64) -> Inference {
    Inference {
        typical,
        ..Default::default()
    }
}

impl World {
    pub fn pay(&self, chain: &Metagraph, approvals: &Approvals, inference: &Inference) -> Shares {
        let state = &self.state;
        let rules = self.rulebook.at(self.now);
        let now = self.now;
        let shares = Payroll {
            state,
            chain,
            approvals,
            inference,
            rules,
            now,
        }
        .shares();
        let sum: f64 = shares.paid.iter().map(|share| share.amount).sum();
        assert!((sum + shares.inference - 1.0).abs() < 1e-12 && shares.inference > 0.5 - 1e-12);
        shares
    }
}

pub fn amount(shares: &Shares, uid: u16) -> f64 {
    shares
        .paid
        .iter()
        .filter(|share| share.uid == uid)
        .map(|share| share.amount)
        .sum()
}

/// Each UID's amount in per cent of `whole`, to two places.
pub fn percent<const N: usize>(shares: &Shares, whole: f64, uids: [u16; N]) -> [f64; N] {
    uids.map(|uid| (amount(shares, uid) / whole * 1e4).round() / 100.0 + 0.0)
}
