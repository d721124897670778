//! All that one session is given.

use std::path::Path;

use reax_rules::engine::TrackModel;
use sealed_pools::DrawSeed;
use sealed_pools::engine::{Holdout, HoldoutItem, Items};

use super::workload::Workload;
use crate::engine::job::Mode;
use crate::engine::preflight::Host;

pub struct Setup<'a> {
    pub mode: Mode,
    pub host: &'a Host,
    pub model: &'a TrackModel,
    pub snapshot: &'a Path,
    pub reference: &'a str,
    pub candidate: &'a str,
    pub holdout: Option<&'a Holdout>,
    pub seed: &'a DrawSeed,
    /// Starts the names of its logs.
    pub name: String,
    /// How many sessions of this model came before, in this evaluation.
    pub earlier: usize,
    pub workload: Workload,
    /// The scores of this model that decide something.
    pub bars: Vec<f64>,
}

impl<'a> Setup<'a> {
    /// Those that fit the model, and that its reference is not known to refuse.
    pub fn holdout_items(&self) -> Vec<&'a HoldoutItem> {
        let fitting =
            |holdout: &'a Holdout| holdout.fitting(self.model.vision, self.model.max_options);
        let mut items = self.holdout.map(fitting).unwrap_or_default();
        items.retain(|item| !item.is_left_out);
        items
    }

    pub fn items(&self, purpose: &str) -> Items {
        let subject = format!("{} {} {purpose}", self.model.name, self.earlier);
        Items::new(self.seed, &subject, self.model.vision)
    }
}
