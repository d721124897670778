//! The logic of the owner's commands.

mod catch_up;
mod context;
mod doctor;
mod evidence;
mod replay;
pub mod run_model;
mod simulate;

pub use catch_up::CatchUp;
pub use context::{ENTRY_HELP, OwnerContext};
pub use doctor::{Status, examine};
pub use evidence::{BaseComparison, Evidence, EvidenceSource};
pub use replay::{Replayed, replay};
pub use simulate::{Arrivals, Chance, Load, Simulation};
