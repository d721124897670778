//! What awaits the owner, with its evidence, and the owner's decision on it.

use anyhow::{anyhow, ensure};
use ed25519_dalek::SigningKey;
use reax_api::{ReviewView, identify_entry};
use reax_jobs::engine::Source;
use reax_rules::approval::Award;
use reax_rules::owner::{Act, Awaiting, Matter, Subject, Verdict};
use serde::Serialize;

use super::approvals::sign_into;
use super::context::OwnerContext;
use super::evidence::{Evidence, evidence_of, evidence_of_stall, origins_of};
use crate::config::{Config, parse_key};
use crate::exit;

#[derive(Serialize)]
pub struct Case {
    pub uid: u16,
    pub submission: String,
    /// Null if nothing about it awaits the owner.
    pub review: Option<ReviewView>,
    /// Whether nothing in the evidence calls for a closer look.
    pub ready: bool,
    pub evidence: Vec<Evidence>,
}

/// The named entry's case, or else each that awaits the owner. `source` is an engine's published source.
pub async fn cases(
    context: &OwnerContext,
    entry: Option<&str>,
    source: Option<&Source>,
) -> anyhow::Result<Vec<Case>> {
    let awaiting = context.awaiting();
    let named = entry.map(|text| context.find(text)).transpose()?;
    let mut subjects: Vec<_> = (awaiting.iter())
        .filter(|review| named.is_none_or(|named| named == review.subject))
        .map(|review| (review.subject, Some(review)))
        .collect();
    if subjects.is_empty() {
        subjects.extend(named.map(|subject| (subject, None)));
    }
    if source.is_some() {
        subjects.retain(|(subject, _)| matches!(subject, Subject::Engine(_)));
        ensure!(
            subjects.chunk_by(|one, other| one.0 == other.0).count() == 1,
            "--source is of one engine; name its entry"
        );
    }
    let mut cases = Vec::new();
    for (subject, review) in subjects {
        let case = cases.push_mut(case_of(context, subject, review, source)?);
        if let Subject::Model(id) = subject
            && !is_stall(review)
        {
            case.evidence
                .extend(origins_of(context, &context.state.model.entries[&id]).await?);
        }
    }
    Ok(cases)
}

/// It lacks a model's merge share and credit, which never change whether it is ready.
pub fn case_of(
    context: &OwnerContext,
    subject: Subject,
    review: Option<&Awaiting>,
    source: Option<&Source>,
) -> anyhow::Result<Case> {
    let evidence = match is_stall(review) {
        true => evidence_of_stall(context, subject)?,
        false => evidence_of(context, subject, source)?,
    };
    let (uid, submission) = identify_entry(&context.state, subject);
    let ready = review.is_some_and(|review| !review.status.is_owners_doing())
        && !is_stall(review)
        && !evidence.iter().any(|evidence| evidence.is_concern);
    Ok(Case {
        uid,
        submission,
        review: review.map(|review| ReviewView::of(&context.state, context.rules(), review)),
        ready,
        evidence,
    })
}

fn is_stall(review: Option<&Awaiting>) -> bool {
    review.is_some_and(|review| review.matter == Matter::Stall)
}

/// The owner's verdict on whatever is open about the entry now.
pub fn ruling(context: &OwnerContext, entry: &str, verdict: Verdict) -> anyhow::Result<Act> {
    let subject = match verdict {
        Verdict::Clear | Verdict::Derived => context.find_exactly(entry)?,
        _ => context.find(entry)?,
    };
    Ok(context.state.ruling(subject, verdict, context.rules()))
}

pub fn require_approval_key(config: &Config, key: &SigningKey) -> anyhow::Result<()> {
    ensure!(
        parse_key(&config.remote.approval_key) == Ok(key.verifying_key()),
        "--key is not the key of remote.approval_key, so its signature would not count"
    );
    Ok(())
}

/// An award, and a key whose signature of it would count.
pub struct AwardToSign {
    award: Award,
    key: SigningKey,
}

impl AwardToSign {
    /// Fails unless the entry's award is what awaits the owner.
    pub fn of(context: &OwnerContext, subject: Subject, key: SigningKey) -> anyhow::Result<Self> {
        let state = &context.state;
        let is_next = matches!(
            state.matter(subject, context.rules()),
            Some((Matter::Award, _))
        );
        let award = state.award(subject, context.now).filter(|_| is_next);
        let award = award.ok_or_else(|| {
            exit::refused(anyhow!("no award of it is next; clear it without --key"))
        })?;
        require_approval_key(&context.config, &key)?;
        Ok(Self {
            award: state.unrevoked(award),
            key,
        })
    }

    pub fn sign(self, config: &Config) -> anyhow::Result<Award> {
        sign_into(&config.remote.approvals, &self.award, &self.key)?;
        Ok(self.award)
    }
}
