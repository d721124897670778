//! The real scheduler, store and rules on a fake executor, in simulated time.

mod cards;
mod fake;
mod hostile;
mod stalls;
mod timers;
mod world;
