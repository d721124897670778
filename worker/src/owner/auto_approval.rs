//! Signs each award that needs no closer look. It is a process of its own, so the worker never holds the key.

use ed25519_dalek::SigningKey;
use reax_rules::approval::Award;
use reax_rules::owner::{Matter, Status, Subject};

use super::context::OwnerContext;
use super::review::{AwardToSign, case_of, require_approval_key};
use crate::config::Config;

/// Returns the awards that it has signed. It gives no order, so it cannot undo a hold that the owner gives
/// meanwhile.
pub fn approve_clear_awards(config: Config, key: &SigningKey) -> anyhow::Result<Vec<Award>> {
    require_approval_key(&config, key)?;
    let context = OwnerContext::open(config)?;
    let mut signed = Vec::new();
    for review in context.awaiting() {
        let subject = review.subject;
        if review.matter != Matter::Award || has_lapsed_approval(&context, subject) {
            continue;
        }
        let is_clear = match review.status {
            Status::Unsigned => true,
            Status::Open => case_of(&context, subject, Some(&review), None)?.ready,
            Status::Held | Status::Revoked | Status::SourceUnchecked => false,
        };
        if is_clear {
            signed.push(AwardToSign::of(&context, subject, key.clone())?.sign(&context.config)?);
        }
    }
    Ok(signed)
}

/// An approval that has expired, or is dated ahead, is the owner's to renew.
fn has_lapsed_approval(context: &OwnerContext, subject: Subject) -> bool {
    let approvals = context.approvals();
    let award = context.state.award(subject, context.now);
    award.is_some_and(|award| approvals.of_award(&award).next().is_some())
}
