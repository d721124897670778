//! The real scheduler, store and rules on a fake executor, in simulated time.

mod cards;
mod engine_checks;
mod engine_miners;
mod engine_simulation;
mod engine_waits;
mod fake;
mod fake_engines;
mod fields;
mod forgeries;
mod history;
mod hostile;
mod losses;
mod many_cards;
mod month;
mod runway;
mod stalls;
mod timers;
mod world;
