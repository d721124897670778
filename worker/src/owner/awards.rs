//! The approvals that a worker has, and the end of one.

use anyhow::anyhow;
use reax_api::identify_entry;
use reax_common::text::error_chain;
use reax_rules::approval::{ApprovalFile, Award, Withheld};
use reax_rules::owner::Act;
use serde::Serialize;

use super::context::OwnerContext;
use crate::config::parse_key;
use crate::exit;
use crate::publish::OwnersApprovals;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Valid,
    Held,
    Revoked,
    Expired,
    /// The worker has no such entry, so the approval pays nobody.
    NoEntry,
    /// It is malformed, or `remote.approval_key` has not signed it.
    Bad,
}

#[derive(Serialize)]
pub struct ListedApproval {
    pub standing: Standing,
    pub uid: Option<u16>,
    /// `None` if it is bad.
    pub award: Option<Award>,
}

pub fn list_approvals(context: &OwnerContext) -> anyhow::Result<Vec<ListedApproval>> {
    let OwnerContext {
        config, state, now, ..
    } = context;
    let found = OwnersApprovals::of(config).look(&[]);
    if let Some(problem) = found.problem {
        tracing::warn!("{}", error_chain(&problem));
    }
    let file = found.text.as_deref().map(ApprovalFile::parse).transpose()?;
    let key = parse_key(&config.remote.approval_key).map_err(anyhow::Error::msg)?;
    let withheld = state.withheld(context.rules());
    let standing_of =
        |award: &Award, uid: Option<u16>| match withheld.iter().rfind(|one| one.covers(award)) {
            Some(Withheld::Revoked(_)) => Standing::Revoked,
            _ if award.expires_at.is_some_and(|end| end <= now.as_second()) => Standing::Expired,
            Some(Withheld::Held(_)) => Standing::Held,
            None if uid.is_none() => Standing::NoEntry,
            None => Standing::Valid,
        };
    let list = |award: Option<Award>| {
        let subject = award.as_ref().and_then(|award| state.subject_of(award));
        let uid = subject.map(|subject| identify_entry(state, subject).0);
        ListedApproval {
            standing: (award.as_ref()).map_or(Standing::Bad, |award| standing_of(award, uid)),
            uid,
            award,
        }
    };
    let awards = file.unwrap_or_default().verify(&key);
    Ok(awards.into_iter().map(Result::ok).map(list).collect())
}

/// The order that ends every approval of the entry, also one that is held.
pub fn revocation(context: &OwnerContext, entry: &str) -> anyhow::Result<Act> {
    let subject = context.find_exactly(entry)?;
    let approvals = context.approvals();
    let award = context.state.award(subject, context.now);
    let approved = award.iter().flat_map(|award| approvals.of_award(award));
    let approved_at: Vec<_> = approved.map(|approved| approved.approved_at).collect();
    if approved_at.is_empty() {
        return Err(exit::refused(anyhow!(
            "that entry has no approval; see `approve list`"
        )));
    }
    Ok(Act::Revoke {
        subject,
        approved_at,
    })
}
