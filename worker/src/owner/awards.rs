//! The approvals that a worker has, and the end of one.

use anyhow::anyhow;
use jiff::Timestamp;
use reax_common::text::error_chain;
use reax_rules::State;
use reax_rules::approval::{ApprovalFile, Award};
use reax_rules::owner::Subject;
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
    let OwnerContext { config, state, .. } = context;
    let found = OwnersApprovals::of(config).look(&[]);
    if let Some(problem) = found.problem {
        tracing::warn!("{}", error_chain(&problem));
    }
    let file = found.text.as_deref().map(ApprovalFile::parse).transpose()?;
    let key = parse_key(&config.remote.approval_key).map_err(anyhow::Error::msg)?;
    let withheld = state.withheld(config.rules_now());
    let now = Timestamp::now();
    let list = |award: Option<Award>| {
        let uid = award.as_ref().and_then(|award| uid_of(state, award));
        let standing = match &award {
            None => Standing::Bad,
            Some(award) if award.expires_at.is_some_and(|end| end <= now.as_second()) => {
                Standing::Expired
            }
            Some(award) if withheld.iter().any(|held| is_same(held, award)) => Standing::Held,
            Some(_) if uid.is_none() => Standing::NoEntry,
            Some(_) => Standing::Valid,
        };
        ListedApproval {
            standing,
            uid,
            award,
        }
    };
    let awards = file.unwrap_or_default().verify(&key);
    Ok(awards.into_iter().map(Result::ok).map(list).collect())
}

/// Gives the award that is no longer approved.
pub fn revoke_approval(context: &OwnerContext, entry: &str) -> anyhow::Result<Award> {
    let award = context
        .state
        .award(context.find_exactly(entry)?, Timestamp::now());
    let unapproved = || exit::refused(anyhow!("that entry has no approval; see `approve list`"));
    let award = award.ok_or_else(unapproved)?;
    let revoked = OwnersApprovals::of(&context.config).revoke(award.clone());
    (revoked.map_err(exit::host_fault)?.then_some(award)).ok_or_else(unapproved)
}

fn is_same(one: &Award, other: &Award) -> bool {
    (one.track_id == other.track_id && one.hotkey == other.hotkey)
        && one.submission_id == other.submission_id
}

/// That of the award's latest entry.
fn uid_of(state: &State, award: &Award) -> Option<u16> {
    let models = (state.model.entries.values())
        .map(|entry| (Subject::Model(entry.id), entry.commitment.uid));
    let engines = (state.engine.entries.values())
        .map(|entry| (Subject::Engine(entry.id), entry.commitment.uid));
    let is_of_award = |(subject, _): &(Subject, u16)| {
        (state.award(*subject, Timestamp::UNIX_EPOCH)).is_some_and(|own| is_same(&own, award))
    };
    models.chain(engines).rfind(is_of_award).map(|(_, uid)| uid)
}
