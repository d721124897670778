//! The evidence on what awaits the owner. It is private: the public gets the status and the reasons.

use std::collections::BTreeMap;

use reax_jobs::engine::Source;
use reax_rules::engine::{self, Use, classify, quoted};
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
const MAX_EXAMPLES: usize = 3;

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
}

fn fact(topic: &'static str, text: impl Into<String>) -> Evidence {
    Evidence {
        topic,
        text: text.into(),
        is_concern: false,
    }
}

fn concern(topic: &'static str, text: impl Into<String>) -> Evidence {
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

    fn of_engine(
        &self,
        entry: &engine::Entry,
        is_award: bool,
    ) -> Result<Vec<Evidence>, StoreError> {
        let competition = &self.state.engine;
        let failures = entry.failures.iter().filter(|_| entry.is_held);
        let mut all: Vec<_> = failures.map(|why| concern("failure", why)).collect();
        let Some(screened) = &entry.screened else {
            all.push(concern("screen", "its image has not been screened here"));
            return Ok(all);
        };
        let defect = entry.copies.iter().flat_map(|copies| &copies.defect);
        all.extend(
            screened
                .notes
                .review
                .iter()
                .chain(defect)
                .map(|note| concern("screen", note)),
        );
        all.extend(
            screened
                .notes
                .warnings
                .iter()
                .map(|warning| fact("screen", warning)),
        );
        let parents = entry
            .parents()
            .into_iter()
            .filter_map(|id| competition.entries.get(&id));
        all.extend(parents.map(|parent| {
            fact(
                "lineage",
                format!(
                    "its parent is UID {} ({})",
                    parent.commitment.uid, parent.commitment.image
                ),
            )
        }));
        let strikes = competition.strikes(&entry.commitment.hotkey).len();
        all.extend((strikes > 0).then(|| concern("strikes", format!("its hotkey has {strikes}"))));
        all.extend(self.shared_files(entry)?);
        if let Some(source) = self.source {
            let findings = source.findings(&self.store.engine_files(entry.id)?);
            all.extend(
                findings
                    .is_empty()
                    .then(|| fact("source", "nothing is missing or different")),
            );
            all.extend(
                findings
                    .iter()
                    .map(|finding| concern("source", finding.to_string())),
            );
        }
        all.push(match self.state.review_queue.is_source_checked(entry.id) {
            true => fact("source", "marked as checked"),
            false => Evidence {
                is_concern: is_award,
                ..fact("source", "not marked as checked")
            },
        });
        Ok(all)
    }

    fn shared_files(&self, entry: &engine::Entry) -> Result<Vec<Evidence>, StoreError> {
        const TOPIC: &str = "shared files";
        let shared = self
            .store
            .shared_files(entry.id, self.rules.engine.title.min_shared_bytes)?;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (origin, path, usage) in classify(&self.state.engine, entry, &shared) {
            let (how, is_concern) = match usage {
                Use::Own => ("of the same owner", false),
                Use::Declared => ("declared", false),
                Use::Undeclared if entry.unrelated.contains(&origin.id) => ("dismissed", false),
                Use::Undeclared => ("undeclared", true),
            };
            groups
                .entry((origin.id, origin.commitment.uid, how, is_concern))
                .or_default()
                .push(path);
        }
        let row = |((_, uid, how, is_concern), paths): (_, Vec<&str>)| {
            let some: Vec<_> = paths
                .iter()
                .take(MAX_EXAMPLES)
                .map(|path| quoted(path))
                .collect();
            let text = format!("{} with UID {uid}, {how}: {}", paths.len(), some.join(", "));
            Evidence {
                is_concern,
                ..fact(TOPIC, text)
            }
        };
        let rows: Vec<_> = groups.into_iter().map(row).collect();
        Ok(if rows.is_empty() {
            vec![fact(TOPIC, "none")]
        } else {
            rows
        })
    }
}
