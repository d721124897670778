//! What is measured of an engine, and what the figures must be.

pub mod gate;
pub mod published;
pub mod score;
pub mod track;
