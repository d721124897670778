//! What awaits the owner.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::approval::{Approvals, Award};
use crate::common::{CATEGORY, Hotkey};
use crate::engine;
use crate::model::{EntryId, Hold, Stage};
use crate::order::{Matter, Subject, Verdict};
use crate::rulebook::Rules;
use crate::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Held,
    /// An engine's award, until its source is marked as checked.
    SourceUnchecked,
    /// An award that is cleared, and lacks its signature.
    Unsigned,
    /// An award whose approval the owner has ended.
    Revoked,
}

impl Status {
    /// Whether the owner has chosen that the entry waits.
    pub fn is_owners_doing(self) -> bool {
        matches!(self, Self::Held | Self::Revoked)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Awaiting {
    pub subject: Subject,
    pub matter: Matter,
    pub status: Status,
    pub since: Timestamp,
    /// None runs during a hold, or after a revocation.
    pub deadline: Option<Timestamp>,
    /// The kind of an engine's stall.
    pub stall: Option<engine::Stall>,
}

impl State {
    /// All that awaits the owner, the longest waiting first.
    pub fn awaiting(&self, approvals: &Approvals, rules: &Rules, now: Timestamp) -> Vec<Awaiting> {
        let active = self
            .model
            .all_active()
            .map(|entry| Subject::Model(entry.id));
        let placed = (self.placed(rules)).filter(|subject| matches!(subject, Subject::Model(_)));
        let engines = self.engine.committed.iter().map(|&id| Subject::Engine(id));
        let subjects = BTreeSet::from_iter(active.chain(placed).chain(engines)).into_iter();
        let awaiting = |subject| {
            let (matter, since) = self.matter(subject, rules)?;
            let is_signed = || {
                let award = self.award(subject, now)?;
                Some(approvals.covers(&award.track_id, &award.hotkey, &award.submission_id, now))
            };
            if matter == Matter::Award
                && (is_signed()? && !self.is_withheld(subject, rules)
                    || self.is_suspended(subject, rules))
            {
                return None;
            }
            let verdict = self.verdict(subject, matter, since);
            let status = match (verdict.map(|(verdict, _)| verdict), matter, subject) {
                (Some(Verdict::Hold), ..) => Status::Held,
                (_, Matter::Award, _) if self.revocation_of(subject).is_some() => Status::Revoked,
                (_, Matter::Award, Subject::Engine(id)) if !self.is_source_checked(id) => {
                    Status::SourceUnchecked
                }
                (Some(Verdict::Clear), Matter::Award, _) => Status::Unsigned,
                _ => Status::Open,
            };
            let deadline = rules
                .review
                .deadline(since)
                .filter(|_| !status.is_owners_doing());
            Some(Awaiting {
                subject,
                matter,
                status,
                since,
                deadline,
                stall: None,
            })
        };
        let mut all: Vec<_> = subjects.filter_map(awaiting).collect();
        all.extend(self.model.stalls(now).filter_map(|(entry, _)| {
            Some(Awaiting {
                subject: Subject::Model(entry.id),
                matter: Matter::Stall,
                status: Status::Open,
                since: entry.waiting_since()?,
                deadline: None,
                stall: None,
            })
        }));
        let stalls = self.engine.stalls(&rules.engine, rules.starts, now);
        all.extend(stalls.map(|(entry, stall, since)| Awaiting {
            subject: Subject::Engine(entry.id),
            matter: Matter::Stall,
            status: Status::Open,
            since,
            deadline: None,
            stall: Some(stall),
        }));
        all.sort_by_key(|awaiting| awaiting.since);
        all
    }

    /// What the owner could rule on, and since when. An award counts whether or not it is signed.
    pub fn matter(&self, subject: Subject, rules: &Rules) -> Option<(Matter, Timestamp)> {
        let held = |matter| Some((matter, self.review_queue.held_since(subject)?));
        let other =
            match subject {
                Subject::Model(id) => self.model.active(&[id]).next().and_then(|entry| match entry
                    .hold
                    .as_ref()?
                {
                    Hold::Failures => held(Matter::Failures),
                    Hold::Flagged(_) => held(Matter::Flag),
                }),
                Subject::Engine(id) => self.engine.entries.get(&id).and_then(|entry| {
                    let is_unreviewed = entry.stage.is_open()
                        && entry.copies.is_some()
                        && rules.engine.title.requires_review
                        && !entry.is_reviewed;
                    match entry.is_held && entry.stage.is_active() {
                        true => held(Matter::Failures),
                        false => is_unreviewed.then_some((Matter::FirstRun, entry.cleared)),
                    }
                }),
            };
        other.or_else(|| Some((Matter::Award, self.crowned(subject, rules)?)))
    }

    /// The entries that have a title or a paid place.
    pub fn placed<'a>(&'a self, rules: &'a Rules) -> impl Iterator<Item = Subject> {
        self.ever_crowned()
            .filter(|&subject| self.crowned(subject, rules).is_some())
    }

    pub(super) fn ever_crowned(&self) -> impl Iterator<Item = Subject> {
        let titles = self.model.title.iter().chain(&self.model.former_titles);
        let holders = titles.flat_map(|title| &title.holders);
        let reigns = self.engine.reigns.iter();
        holders
            .map(|&id| Subject::Model(id))
            .chain(reigns.map(|reign| Subject::Engine(reign.entry)))
    }

    /// When it won the title, if it has a paid place.
    fn crowned(&self, subject: Subject, rules: &Rules) -> Option<Timestamp> {
        let former_places = rules.shares.places.len().saturating_sub(1);
        match subject {
            Subject::Model(id) => self.model_crowned(id, former_places),
            Subject::Engine(id) => {
                let former = self.engine.former_champions().take(former_places);
                let former = former.filter(|(reign, _)| self.engine.qualifies_for_place(reign));
                let mut placed = self.engine.champion().into_iter().chain(former);
                placed
                    .find(|(_, entry)| entry.id == id)
                    .map(|(reign, _)| reign.crowned)
            }
        }
    }

    fn model_crowned(&self, id: EntryId, former_places: usize) -> Option<Timestamp> {
        let stage = &self.model.entries.get(&id)?.stage;
        let mut titles = self
            .model
            .title
            .iter()
            .chain(self.model.former_titles.iter().rev().take(former_places));
        let title = titles.find(|title| title.holders.contains(&id))?;
        matches!(stage, Stage::Champion | Stage::FormerChampion).then_some(title.crowned)
    }

    /// The latest entry that has this award.
    pub fn subject_of(&self, award: &Award) -> Option<Subject> {
        let hotkey = Hotkey::try_from(award.hotkey.clone()).ok()?;
        let models = self
            .model
            .of_hotkey(&hotkey)
            .map(|entry| Subject::Model(entry.id));
        let engines = self
            .engine
            .entries_of(&hotkey)
            .map(|entry| Subject::Engine(entry.id));
        models.chain(engines).rfind(|&subject| {
            (self.award(subject, Timestamp::UNIX_EPOCH)).is_some_and(|own| own.is_same(award))
        })
    }

    /// What the owner would sign for this entry.
    pub fn award(&self, subject: Subject, now: Timestamp) -> Option<Award> {
        let (track_id, hotkey, submission_id) = match subject {
            Subject::Model(id) => {
                let commitment = &self.model.entries.get(&id)?.commitment;
                (
                    CATEGORY.into(),
                    &commitment.hotkey,
                    commitment.model.to_string(),
                )
            }
            Subject::Engine(id) => {
                let commitment = &self.engine.entries.get(&id)?.commitment;
                (
                    commitment.track.clone(),
                    &commitment.hotkey,
                    format!("sha256:{}", commitment.image.digest.as_str()),
                )
            }
        };
        let approved_at = now.as_second();
        let hotkey = hotkey.as_str().into();
        Some(Award {
            approved_at,
            expires_at: None,
            hotkey,
            submission_id,
            track_id,
        })
    }
}
