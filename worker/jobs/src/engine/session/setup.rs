//! All that one session is given.

use std::path::Path;

use reax_rules::engine::TrackModel;
use sealed_pools::DrawSeed;
use sealed_pools::engine::{Holdout, Items};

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

impl Setup<'_> {
    pub fn items(&self, purpose: &str) -> Items {
        let subject = format!("{} {} {purpose}", self.model.name, self.earlier);
        Items::new(self.seed, &subject, self.model.vision)
    }
}
