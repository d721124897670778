//! The logic of the owner's commands.

mod approvals;
mod awards;
mod backup;
mod base_evidence;
mod canary;
mod catch_up;
mod confirm;
mod context;
mod corrections;
mod disclose;
mod doctor;
mod engine_evidence;
mod evidence;
mod orders;
mod places;
mod pool;
mod replay;
mod review;
mod rollback;
mod run;
mod run_model;
mod signing_key;
mod simulate;
mod status;

pub use approvals::{make_key, new_award, read_approvals, read_key, sign_into};
pub use awards::{ListedApproval, Standing, list_approvals, revoke_approval};
pub use backup::back_up;
pub use canary::reset_canary;
pub use catch_up::{CaughtUp, LogSource, catch_up_backup};
pub use confirm::{confirm_block, confirm_clock, confirm_rulebook};
pub use context::{ENTRY_HELP, OwnerContext};
pub use corrections::{redecide_last_slot, void_result};
pub use disclose::disclose_entry;
pub use doctor::{Status, examine};
pub use orders::{Delivery, GivenOrder, Proposal};
pub use pool::{
    Added, InspectedPool, activate_pool, add_items, configured_folder, measure_panel, reveal_items,
    write_trial_pool,
};
pub use replay::{Replayed, draws_to_replay, replay};
pub use review::{AwardToSign, Case, cases, ruling, source_check};
pub use run::{Worker, serve_api};
pub use signing_key::{Authorisation, prepare_key, replace_key};
pub use simulate::{Arrivals, Chance, Load, Simulation, StudyOptions, study};
pub use status::{Standings, standings};
