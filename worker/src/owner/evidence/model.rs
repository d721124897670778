//! The evidence on a model's holds, its lineage and the official base.

use reax_rules::model::{Entry, EntryId, Hold};
use reax_store::StoreError;

use super::bases::about_bases;
use super::row::{Evidence, EvidenceSource, concern, fact, gain_row};
use crate::scheduler::base_comparison;

impl EvidenceSource<'_> {
    pub(super) fn of_model(
        &self,
        entry: &Entry,
        is_award: bool,
    ) -> Result<Vec<Evidence>, StoreError> {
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
        all.extend(about_bases(
            self.config,
            self.store,
            &self.state.model,
            entry,
        )?);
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
        let total = format!("total, on draw {}", comparison.draw.0);
        let areas = comparison
            .areas
            .iter()
            .map(|(name, gain)| gain_row(TOPIC, name, gain));
        Ok([gain_row(TOPIC, &total, &comparison.total)]
            .into_iter()
            .chain(areas)
            .collect())
    }
}
