//! The evidence on what awaits the owner. It is private: the public gets the status and the reasons.

use jiff::Timestamp;
use reax_jobs::engine::Source;
use reax_rules::model::{Entry, EntryId, Hold};
use reax_rules::owner::{Matter, Subject};
use reax_rules::{Rules, State};
use reax_store::{Store, StoreError};
use sealed_pools::Gain;
use serde::Serialize;

use super::base_evidence::{Remark, about_bases};
use crate::config::Config;
use crate::scheduler::base_comparison;

/// Standard errors by which a champion is clearly worse than the official base.
const CLEARLY_SE: f64 = 2.0;

#[derive(Serialize)]
pub struct Evidence {
    pub topic: &'static str,
    pub text: String,
    /// Whether it calls for a closer look by the owner.
    pub is_concern: bool,
}

pub struct EvidenceSource<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub state: &'a State,
    pub rules: &'a Rules,
    pub source: Option<&'a Source>,
    pub now: Timestamp,
}

pub(super) fn fact(topic: &'static str, text: impl Into<String>) -> Evidence {
    Evidence {
        topic,
        text: text.into(),
        is_concern: false,
    }
}

pub(super) fn concern(topic: &'static str, text: impl Into<String>) -> Evidence {
    Evidence {
        is_concern: true,
        ..fact(topic, text)
    }
}

impl EvidenceSource<'_> {
    pub fn evidence(
        &self,
        subject: Subject,
        matter: Option<Matter>,
    ) -> Result<Vec<Evidence>, StoreError> {
        let is_award = matter == Some(Matter::Award);
        match subject {
            Subject::Model(id) => self.of_model(&self.state.model.entries[&id], is_award),
            Subject::Engine(id) => self.of_engine(&self.state.engine.entries[&id], is_award),
        }
    }

    pub fn of_stall(&self, subject: Subject) -> Result<Vec<Evidence>, StoreError> {
        match subject {
            Subject::Model(_) => Ok(Vec::new()),
            Subject::Engine(id) => self.latest_failure(&self.state.engine.entries[&id]),
        }
    }

    fn of_model(&self, entry: &Entry, is_award: bool) -> Result<Vec<Evidence>, StoreError> {
        let holds = entry
            .hold
            .iter()
            .chain(&entry.next_hold)
            .map(|hold| match hold {
                Hold::Failures => concern(
                    "hold",
                    "its runs keep failing for no known cause; see the log",
                ),
                Hold::Flagged(why) => concern("hold", why),
            });
        let mut all: Vec<_> = holds.chain(self.copies(entry)).collect();
        let bases = about_bases(self.config, self.store, &self.state.model, entry)?;
        all.extend(bases.into_iter().map(|remark| match remark {
            Remark::Fact(text) => fact("bases", text),
            Remark::Concern(text) => concern("bases", text),
        }));
        all.push(match entry.gap_flag() {
            Some(true) => concern(
                "gap flag",
                "raised: check it for overlap with the private sources",
            ),
            Some(false) => fact("gap flag", "not raised"),
            None => Evidence {
                is_concern: is_award,
                ..fact("gap flag", "no draw here has measured it")
            },
        });
        if is_award {
            all.extend(self.against_official_base(entry)?);
        }
        Ok(all)
    }

    fn copies(&self, entry: &Entry) -> Vec<Evidence> {
        let Some(package) = &entry.package else {
            return vec![concern("lineage", "not checked for copies yet")];
        };
        let copies = &entry.copies;
        let name = |how: &str, id: &EntryId| {
            let commitment = &self.state.model.entries.get(id)?.commitment;
            Some(concern(
                "lineage",
                format!("{how} UID {} ({})", commitment.uid, commitment.model),
            ))
        };
        let linked = copies
            .linked
            .iter()
            .filter(|id| !copies.parents.contains(id));
        let mut found: Vec<_> = (copies
            .parents
            .iter()
            .filter_map(|id| name("derives from", id)))
        .chain(linked.filter_map(|id| name("may derive from", id)))
        .chain(
            copies
                .near
                .iter()
                .filter_map(|id| name("is very close to", id)),
        )
        .chain(copies.flags.iter().map(|flag| concern("lineage", flag)))
        .collect();
        if found.is_empty() {
            found.push(fact("lineage", "linked to no earlier entry"));
        }
        found.push(fact(
            "lineage",
            format!("declares the base {}", package.base),
        ));
        found
    }

    fn against_official_base(&self, entry: &Entry) -> Result<Vec<Evidence>, StoreError> {
        const TOPIC: &str = "official base";
        let Some(base) = &self.config.models.official_base else {
            return Ok(vec![concern(
                TOPIC,
                "none is set; name it in models.official_base",
            )]);
        };
        let Some(comparison) = base_comparison(self.store, entry, base)? else {
            return Ok(vec![concern(
                TOPIC,
                "not compared yet; the worker does that after the crowning",
            )]);
        };
        let row = |(name, &Gain { gain, se }): (&str, _)| Evidence {
            is_concern: gain + CLEARLY_SE * se < 0.0,
            ..fact(TOPIC, format!("{name}: {gain:+.1} ± {se:.1}"))
        };
        let areas = comparison
            .areas
            .iter()
            .map(|(name, gain)| (name.as_str(), gain));
        Ok([(
            &*format!("total, on draw {}", comparison.draw.0),
            &comparison.total,
        )]
        .into_iter()
        .chain(areas)
        .map(row)
        .collect())
    }
}
