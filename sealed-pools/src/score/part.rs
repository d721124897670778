//! Combines the task types of one v5 part into areas and the part's score.

use std::collections::BTreeMap;

use super::marks::{Answered, Mean, Pair};
use super::scoring::Scoring;
use super::task::TaskMarks;
use crate::row::Class;
use crate::taxonomy::{Area, Named, Part};

/// A part's weights follow its items type by type.
pub(crate) struct PartMarks<'a> {
    pub types: Vec<TaskMarks>,
    scoring: &'a Scoring,
}

impl<'a> PartMarks<'a> {
    pub fn new(part: Part, items: &[Answered<'_>], scoring: &'a Scoring) -> Self {
        let mut by_name = BTreeMap::new();
        for item in items {
            if let Class::V5(task) = item.class
                && task.part == part
            {
                by_name
                    .entry(&task.name)
                    .or_insert((task, Vec::new()))
                    .1
                    .push(*item);
            }
        }
        let types = (by_name.into_values())
            .map(|(task, items)| TaskMarks::new(task.clone(), &items, &scoring.variants));
        Self {
            types: types.collect(),
            scoring,
        }
    }

    pub fn items(&self) -> usize {
        self.types.iter().map(|marks| marks.items).sum()
    }

    /// A type whose items have no weight drops out.
    pub fn type_scores(&self, mut weights: &[f64]) -> impl Iterator<Item = (&TaskMarks, Pair)> {
        self.types.iter().filter_map(move |marks| {
            Some((
                marks,
                marks.score(weights.split_off(..marks.items)?, &self.scoring.variants)?,
            ))
        })
    }

    pub fn area_scores(&self, weights: &[f64]) -> impl Iterator<Item = (Area, Pair)> {
        let mut areas = [Mean::default(); Area::ALL.len()];
        for (marks, score) in self.type_scores(weights) {
            let weight = marks.task.weight(self.scoring.rules.gold_weight);
            areas[marks.task.area as usize].add(score, weight);
        }
        Area::ALL
            .iter()
            .zip(areas)
            .filter_map(|(area, mean)| Some((*area, mean.get()?)))
    }

    /// The mean of the areas present, as for part T.
    pub fn by_area(&self, weights: &[f64]) -> Option<Pair> {
        let area_weights = &self.scoring.area_weights;
        Mean::of(
            self.area_scores(weights)
                .map(|(area, score)| (score, area_weights.of(area))),
        )
    }

    /// The plain mean of the types, as for part N.
    pub fn by_type(&self, weights: &[f64]) -> Option<Pair> {
        Mean::of(self.type_scores(weights).map(|(_, score)| (score, 1.0)))
    }
}
