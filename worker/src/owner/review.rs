//! What awaits the owner, with its evidence, and the owner's decision on it.

use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use ed25519_dalek::SigningKey;
use reax_api::{ReviewView, identify_entry};
use reax_jobs::engine::Source;
use reax_rules::approval::Award;
use reax_rules::owner::{Act, Matter, Status, Subject, Verdict};
use serde::Serialize;

use super::approvals::{read_key, sign_into};
use super::context::OwnerContext;
use super::evidence::{Evidence, EvidenceSource};
use crate::config::{Config, parse_key};
use crate::exit;
use crate::publish::counted_approvals;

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
pub fn cases(
    context: &OwnerContext,
    entry: Option<&str>,
    source: Option<&Path>,
) -> anyhow::Result<Vec<Case>> {
    let OwnerContext {
        config, state, now, ..
    } = context;
    let rules = context.rules();
    let awaiting = state.awaiting(&counted_approvals(config, &[]), rules, *now);
    let named = entry.map(|text| context.find(text)).transpose()?;
    let mut subjects: Vec<_> = (awaiting.iter())
        .filter(|review| named.is_none_or(|named| named == review.subject))
        .map(|review| (review.subject, Some(review)))
        .collect();
    if subjects.is_empty() {
        subjects.extend(named.map(|subject| (subject, None)));
    }
    let source = source.map(Source::read).transpose()?;
    if source.is_some() {
        subjects.retain(|(subject, _)| matches!(subject, Subject::Engine(_)));
        ensure!(
            subjects.chunk_by(|one, other| one.0 == other.0).count() == 1,
            "--source is of one engine; name its entry"
        );
    }
    let evidence_source = EvidenceSource {
        config,
        store: context.store(),
        state,
        rules,
        source: source.as_ref(),
        now: *now,
    };
    let mut cases = Vec::new();
    for (subject, review) in subjects {
        let is_stall = review.is_some_and(|review| review.matter == Matter::Stall);
        let evidence = match is_stall {
            true => evidence_source.of_stall(subject)?,
            false => evidence_source.evidence(subject, matter(context, subject))?,
        };
        let (uid, submission) = identify_entry(state, subject);
        let ready = review.is_some_and(|review| review.status != Status::Held)
            && !is_stall
            && !evidence.iter().any(|evidence| evidence.is_concern);
        cases.push(Case {
            uid,
            submission,
            review: review.map(|review| ReviewView::of(state, review)),
            ready,
            evidence,
        });
    }
    Ok(cases)
}

fn matter(context: &OwnerContext, subject: Subject) -> Option<Matter> {
    context
        .state
        .matter(subject, context.rules())
        .map(|(matter, _)| matter)
}

/// The owner's verdict on whatever is open about the entry now.
pub fn ruling(context: &OwnerContext, entry: &str, verdict: Verdict) -> anyhow::Result<Act> {
    let subject = match verdict {
        Verdict::Clear | Verdict::Derived => context.find_exactly(entry)?,
        _ => context.find(entry)?,
    };
    let (matter, since) = context.state.matter(subject, context.rules()).unzip();
    Ok(Act::Rule {
        subject,
        matter,
        since,
        verdict,
    })
}

pub fn source_check(context: &OwnerContext, entry: &str) -> anyhow::Result<Act> {
    match context.find_exactly(entry)? {
        Subject::Engine(entry) => Ok(Act::CheckSource(entry)),
        Subject::Model(_) => bail!("only an engine has a source to check"),
    }
}

/// An award, and a key whose signature of it would count.
pub struct AwardToSign {
    award: Award,
    key: SigningKey,
}

impl AwardToSign {
    /// Fails unless the entry's award is what awaits the owner.
    pub fn of(context: &OwnerContext, entry: &str, key_file: &Path) -> anyhow::Result<Self> {
        let subject = context.find(entry)?;
        let award = context
            .state
            .award(subject, context.now)
            .filter(|_| matter(context, subject) == Some(Matter::Award));
        let award = award.ok_or_else(|| {
            exit::refused(anyhow!("no award of it is next; clear it without --key"))
        })?;
        let key = read_key(key_file)?;
        let is_owners = parse_key(&context.config.remote.approval_key) == Ok(key.verifying_key());
        ensure!(
            is_owners,
            "--key is not the key of remote.approval_key, so its signature would not count"
        );
        Ok(Self { award, key })
    }

    pub fn sign(self, config: &Config) -> anyhow::Result<Award> {
        sign_into(&config.remote.approvals, &self.award, &self.key)?;
        Ok(self.award)
    }
}
