//! Signs each award that needs no closer look. It is a process of its own, so the worker never holds the key.

use ed25519_dalek::SigningKey;
use reax_rules::approval::{Award, Withheld};
use reax_rules::owner::{Matter, Subject};

use super::context::OwnerContext;
use super::review::{AwardToSign, case_of, require_approval_key};
use crate::config::Config;

#[derive(Default)]
pub struct AutoApproval {
    pub signed: Vec<Award>,
    /// Each other award that waits, and why.
    pub left: Vec<String>,
}

/// It gives no order, so it cannot undo a hold that the owner gives meanwhile.
pub fn approve_clear_awards(config: Config, key: &SigningKey) -> anyhow::Result<AutoApproval> {
    require_approval_key(&config, key)?;
    let context = OwnerContext::open(config)?;
    let mut outcome = AutoApproval::default();
    for review in context
        .awaiting()
        .iter()
        .filter(|review| review.matter == Matter::Award)
    {
        let subject = review.subject;
        let case = case_of(&context, subject, Some(review), None)?;
        let why = match case.evidence.iter().find(|evidence| evidence.is_concern) {
            _ if review.status.is_owners_doing() => "it is held or revoked".into(),
            _ if was_approved(&context, subject) => {
                "it has had an approval, which is yours to renew".into()
            }
            Some(concern) => format!("{}: {}", concern.topic, concern.text),
            None => {
                let award = AwardToSign::of(&context, subject, key.clone())?;
                outcome.signed.push(award.sign(&context.config)?);
                continue;
            }
        };
        outcome.left.push(format!(
            "the award of UID {} is left to you: {why}",
            case.uid
        ));
    }
    Ok(outcome)
}

/// By an approval that has expired, is dated ahead, or is revoked.
fn was_approved(context: &OwnerContext, subject: Subject) -> bool {
    context
        .state
        .award(subject, context.now)
        .is_some_and(|award| {
            let is_its = |revoked| matches!(revoked, Withheld::Revoked(old) if old.is_same(&award));
            context.approvals().of_award(&award).next().is_some()
                || context.state.revoked().any(is_its)
        })
}
