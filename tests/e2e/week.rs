//! The owner's week: each command through the real program, beside a running worker.

mod awards;
mod complaints;
pub mod engines;
mod pools;
mod rebuild;
mod reviews;
mod rules;
mod runners;

use reax_common::clock::Clock;
use reax_rules::model::SandboxKind;

use crate::support::*;

/// UID 1 has been crowned, and the commands' time of day is just after that.
fn with_champion(prepare: impl FnOnce(&mut Site)) -> (Site, Clock) {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    prepare(&mut site);
    site.crown(&clock);
    site.set_time(clock.now());
    (site, clock)
}
