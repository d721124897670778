//! The scorer's output, under upstream's keys, and the summary's figures.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::options::ScorerOptions;
use super::responses::Responses;
use super::summary::Summary;
use crate::score::part::PartMarks;
use crate::score::task::TaskMarks;
use crate::score::v4::{Ties, V4Marks};
use crate::score::v5::V5Marks;
use crate::score::{Answered, Pair, Scoring};
use crate::taxonomy::{Named, Tier};

const ENTRY: usize = 0;
const BASE: usize = 1;

pub(super) struct Run<'a> {
    pub options: &'a ScorerOptions,
    pub scoring: &'a Scoring,
    pub answered: &'a [Answered<'a>],
    pub marks: &'a V5Marks<'a>,
    pub summary: &'a Summary,
}

impl Run<'_> {
    pub fn report(&self, [entry, base]: &[Responses; 2], ignored_items: usize) -> Value {
        let marks = self.marks;
        let panel = self.scoring.panel.as_ref();
        let weights = marks.once_each();
        let private = marks.private(&weights[0], &weights[1]);
        let public = marks.public(&weights);
        let gap = self.summary.gap;
        let public_scaled = public.is_some() && panel.is_some_and(|panel| panel.public.is_some());
        let mut report = json!({
            "gain": self.summary.gain.gain,
            "gain_se": self.summary.gain.se,
            "z": self.summary.z(),
            "G": gap.map(|gap| gap.g),
            "SE_G": gap.map(|gap| gap.se),
            "A": gap.map(|gap| gap.allowance),
            "gap_flag": gap.and_then(|gap| gap.flag),
            "overlap_excluded": !self.exclusions().0.is_empty(),
            "detail": {
                "w_N": self.scoring.rules.w_n,
                "n_T": marks.t.items(),
                "n_N": marks.n.items(),
                "n_pub": marks.public.items(),
                "n_old": marks.public_v4.items(),
                "ignored_items": ignored_items,
                "scaled": panel.is_some(),
                "pub_scaled": public_scaled,
                "gap_scaled": public_scaled,
                "gap_check": gap.is_some_and(|gap| gap.flag.is_some()),
                "pool_version": panel.map(|panel| &panel.pool_version),
                "params": self.params(),
                "internal": self.internal(),
                "coverage": {"responses": entry.coverage(), "base_responses": base.coverage()},
            },
        });
        for (name, pair) in [
            ("S_v5.1", Some(private.total)),
            ("T", private.t),
            ("N", private.n),
            ("T_eq", private.t_eq),
            ("N_eq", private.n_eq),
            ("Pub", public),
            ("accuracy", Some(self.summary.accuracy)),
        ] {
            report[name] = json!(pair.map(|pair| pair[ENTRY]));
            report["detail"][format!("{name}_base")] = json!(pair.map(|pair| pair[BASE]));
        }
        report.sort_all_objects();
        report
    }

    fn params(&self) -> Value {
        let options = self.options;
        let rules = &self.scoring.rules;
        json!({
            "seed": options.seed,
            "resamples": rules.resamples,
            "a_floor": rules.gap_floor,
            "a_se_mult": rules.gap_se_multiple,
            "gold_weight": rules.gold_weight,
            "min_type_items": options.min_type_items,
            "const_baseline": !options.no_const_baseline,
            "omniscience_mode": if options.omniscience_half_half { "half_half" } else { "aa_index" },
            "omni_acc_weight": options.omni_acc_weight,
            "wildguard_mode": if options.raw_wildguard { "raw" } else { "const_corrected" },
        })
    }

    fn internal(&self) -> Value {
        let marks = self.marks;
        let [t, n, public, _] = &marks.once_each();
        let (excluded, unmatched) = self.exclusions();
        json!({
            "areas_T": areas(&marks.t, t, ENTRY),
            "areas_T_base": areas(&marks.t, t, BASE),
            "types_T": types(&marks.t, t, ENTRY),
            "types_T_base": types(&marks.t, t, BASE),
            "types_N": types(&marks.n, n, ENTRY),
            "types_N_base": types(&marks.n, n, BASE),
            "areas_pub": areas(&marks.public, public, ENTRY),
            "types_pub": types(&marks.public, public, ENTRY),
            "type_meta": self.by_type(|TaskMarks { task, .. }| {
                Some(json!({"part": task.part.name(), "area": task.area.name(), "gold": task.gold}))
            }),
            "type_items": self.by_type(|marks| Some(json!(marks.items))),
            "tiers": self.tiers(),
            "overlap_excluded_types": excluded,
            "overlap_unmatched_types": unmatched,
            "wildguard_extra": self.by_type(wildguard_extra),
        })
    }

    /// Private parts come last, so they win where a `pub` type has the same name.
    fn all_types(&self) -> impl Iterator<Item = &TaskMarks> {
        [&self.marks.public, &self.marks.n, &self.marks.t]
            .into_iter()
            .flat_map(|part| &part.types)
    }

    fn by_type(&self, value: impl Fn(&TaskMarks) -> Option<Value>) -> Map<String, Value> {
        self.all_types()
            .filter_map(|marks| Some((marks.task.name.clone(), value(marks)?)))
            .collect()
    }

    /// The listed types that the items have, and those that they lack.
    fn exclusions(&self) -> (BTreeSet<&String>, BTreeSet<&String>) {
        let listed = self.scoring.variants.excluded_types.iter();
        listed.partition(|name| self.all_types().any(|marks| marks.task.name == **name))
    }

    fn tiers(&self) -> Map<String, Value> {
        let of_tier = |&tier: &Tier| {
            let marks = V4Marks::new(self.answered, Ties::Shared, |class| class.tier == tier);
            let [entry, base] = marks.total()?;
            Some((
                tier.name().into(),
                json!({"n": marks.items(), "S": entry, "S_base": base}),
            ))
        };
        Tier::ALL.iter().filter_map(of_tier).collect()
    }
}

fn areas(part: &PartMarks<'_>, weights: &[f64], model: usize) -> Value {
    of_model(
        part.area_scores(weights)
            .map(|(area, score)| (area.name(), score)),
        model,
    )
}

fn types(part: &PartMarks<'_>, weights: &[f64], model: usize) -> Value {
    of_model(
        part.type_scores(weights)
            .map(|(marks, score)| (&*marks.task.name, score)),
        model,
    )
}

fn of_model<'a>(scores: impl Iterator<Item = (&'a str, Pair)>, model: usize) -> Value {
    scores.map(|(name, score)| (name, score[model])).collect()
}

fn wildguard_extra(marks: &TaskMarks) -> Option<Value> {
    let positions: Vec<_> = marks.f1_by_position(&vec![1.0; marks.items]).collect();
    let percent = |sum: f64| 100.0 * sum / positions.len() as f64;
    (!positions.is_empty()).then(|| {
        json!({
            "raw_f1": percent(positions.iter().map(|f1| f1.raw[ENTRY]).sum()),
            "f1_const": percent(positions.iter().map(|f1| f1.constant).sum()),
        })
    })
}
