//! What a rulebook and a pool would mean for entries.

mod arena;
mod model;
mod simulation;
mod study;

pub use simulation::{Arrivals, Chance, Load, Simulation};
pub use study::{StudyOptions, study};
