//! The engine track, from a commitment to a title.

pub mod arena;
mod batches;
mod clock;
mod crowning;
mod departures;
mod faults;
mod intake;
mod orders;
mod parents;
mod pay;
mod sessions;
mod strikes;
mod titles;
mod waits;
