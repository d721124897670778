//! Scores and paired statistics.
//!
//! Answers are marked once. A score is then a function of the marks and one weight for each item,
//! so a bootstrap resample only changes the weights. Everything is computed for two models at once,
//! because they share the weights and the baselines.

pub(crate) mod bootstrap;
mod figures;
mod marks;
pub(crate) mod panel;
pub(crate) mod part;
mod scoring;
pub(crate) mod task;
pub(crate) mod v4;
pub(crate) mod v5;

pub use figures::{Gain, GapCheck, Score, v4_penalty};
pub(crate) use marks::{Answered, Pair, Usable, accuracy};
pub(crate) use scoring::{Scoring, Variants};
