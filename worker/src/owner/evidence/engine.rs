//! The evidence on an engine that awaits the owner.

use std::collections::{BTreeMap, HashSet};

use reax_jobs::engine::geometric_mean;
use reax_rules::engine::{self, Use, classify, quoted};
use reax_store::StoreError;
use reax_store::notes::{EngineFailure, HoldoutSpeedup};

use super::row::{Evidence, EvidenceSource, concern, fact};

const MAX_EXAMPLES: usize = 3;

impl EvidenceSource<'_> {
    pub(super) fn of_engine(
        &self,
        entry: &engine::Entry,
        is_award: bool,
    ) -> Result<Vec<Evidence>, StoreError> {
        let competition = &self.state.engine;
        let failures = entry.failures.iter().filter(|_| entry.is_held);
        let mut all: Vec<_> = failures.map(|why| concern("failure", why)).collect();
        if entry.is_held {
            let whole = self.latest_failure(entry)?.into_iter();
            all.extend(whole.filter(|whole| entry.failures.last() != Some(&whole.text)));
        }
        all.extend(self.waiting_children(entry));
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
        all.extend(self.holdout_speed(entry, is_award)?);
        all.extend(self.ties_to_predecessor(entry)?);
        all.extend(self.image_rows(entry, is_award)?);
        all.push(match self.state.is_source_checked(entry.id) {
            true => fact("source", "marked as checked"),
            false => Evidence {
                is_concern: is_award,
                ..fact("source", "not marked as checked")
            },
        });
        Ok(all)
    }

    /// With what the public reason leaves out.
    pub(super) fn latest_failure(
        &self,
        entry: &engine::Entry,
    ) -> Result<Vec<Evidence>, StoreError> {
        let has_failed = entry.outage.is_some() || !entry.failures.is_empty();
        let note = self.store.note(&entry.id.0.to_string())?;
        let latest = note.filter(|_| has_failed);
        Ok(Vec::from_iter(
            latest.map(|EngineFailure(why)| concern("failure", why)),
        ))
    }

    fn waiting_children(&self, entry: &engine::Entry) -> Vec<Evidence> {
        let competition = &self.state.engine;
        let waits = |child: &&engine::Entry| {
            let parent = competition.unscored_parent(child, self.now);
            child.stage.is_active() && parent.is_some_and(|parent| parent.id == entry.id)
        };
        let children = competition.committed_entries().filter(waits);
        children
            .map(|child| {
                fact(
                    "lineage",
                    format!("UID {} waits for its score", child.commitment.uid),
                )
            })
            .collect()
    }

    /// An engine could be fast only on items that look like the public ones.
    fn holdout_speed(
        &self,
        entry: &engine::Entry,
        is_award: bool,
    ) -> Result<Option<Evidence>, StoreError> {
        const TOPIC: &str = "holdout";
        let Some(track) = self.rules.engine.live_track() else {
            return Ok(None);
        };
        // By model: its weight, and each session's speed-up on the timed items and on the holdout.
        let mut models = BTreeMap::<_, (f64, Vec<f64>, Vec<f64>)>::new();
        for measurement in &entry.measurements {
            for part in &measurement.parts {
                let name = HoldoutSpeedup::name(measurement.session, &part.model);
                if let Some(HoldoutSpeedup(speedup)) = self.store.note(&name)? {
                    let (weight, timed, holdout) = models.entry(&part.model).or_default();
                    *weight = part.weight;
                    timed.push(part.ratios.estimate().score);
                    holdout.push(speedup);
                }
            }
        }
        if models.is_empty() {
            let is_missing = is_award && track.requires_holdout;
            return Ok(is_missing.then(|| concern(TOPIC, "no session here has timed it")));
        }
        let mut kept_share = 1.0;
        let mut rows = Vec::new();
        for (model, (weight, timed, holdout)) in models {
            let timed = geometric_mean(&timed);
            let holdout = geometric_mean(&holdout);
            kept_share *= (holdout / timed).powf(weight);
            rows.push(format!("{model} {holdout:.2} against {timed:.2}"));
        }
        let text = format!(
            "its speed-up there is {:.0} % of that on the timed items: {}",
            kept_share * 100.0,
            rows.join(", ")
        );
        Ok(Some(Evidence {
            is_concern: kept_share * (1.0 + track.margin()) < 1.0,
            ..fact(TOPIC, text)
        }))
    }

    /// A new title renews the champion's share, so an owner gains by holding a speed-up back.
    fn ties_to_predecessor(&self, entry: &engine::Entry) -> Result<Vec<Evidence>, StoreError> {
        const TOPIC: &str = "old champion";
        let competition = &self.state.engine;
        let Some(old) = competition.predecessor(entry.id) else {
            return Ok(Vec::new());
        };
        let uid = old.commitment.uid;
        let mut found = Vec::new();
        if competition.may_have_one_owner(old, entry) {
            found.push(concern(TOPIC, format!("UID {uid} has the same owner")));
        }
        let min_bytes = self.rules.engine.title.min_shared_bytes;
        let theirs: HashSet<_> = (self.store.engine_files(old.id)?.into_iter())
            .filter(|file| !file.is_common && file.size >= min_bytes)
            .map(|file| file.sha256)
            .collect();
        let mut ours = self.store.engine_files(entry.id)?;
        ours.retain(|file| theirs.contains(&file.sha256));
        let mut parents =
            (entry.parents().into_iter()).filter_map(|id| competition.entries.get(&id));
        if let Some(example) = ours.first() {
            let count = ours.len();
            let text = format!(
                "it has files of UID {uid}: {count}, such as {}",
                quoted(&example.path)
            );
            found.push(concern(TOPIC, text));
        } else if parents.any(|parent| parent.commitment.hotkey == old.commitment.hotkey) {
            found.push(concern(
                TOPIC,
                format!("it builds on the code of UID {uid}"),
            ));
        }
        if found.is_empty() {
            found.push(fact(
                TOPIC,
                format!("it has neither the owner nor a file of UID {uid}"),
            ));
        }
        Ok(found)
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
