//! The logic of the owner's commands.

mod approvals;
mod auto_approval;
mod award_check;
mod awards;
mod backup;
mod canary;
mod catch_up;
mod confirm;
mod context;
mod corrections;
mod differences;
mod disclose;
mod doctor;
mod evidence;
mod item_costs;
mod losses;
mod orders;
mod pairing;
mod places;
mod pool;
mod replay;
mod review;
mod rollback;
mod rules_diff;
mod run;
mod run_model;
mod signing_key;
pub mod simulate;
mod source_check;
mod status;
mod what_if;

pub use approvals::{make_key, new_award, read_approvals, read_key, sign_into};
pub use auto_approval::approve_clear_awards;
pub use award_check::{check_at_api, check_in_folder};
pub use awards::{ListedApproval, Standing, list_approvals, revocation};
pub use backup::{BackupOptions, Recipient, back_up, unpack_backup};
pub use canary::reset_canary;
pub use catch_up::{CaughtUp, LogSource, catch_up_backup};
pub use confirm::{confirm_block, confirm_clock, confirm_rulebook};
pub use context::{ENTRY_HELP, OwnerContext};
pub use corrections::{redecide_last_slot, void_result};
pub use disclose::disclose_entry;
pub use doctor::{Status, examine};
pub use item_costs::{ItemCosts, item_costs};
pub use losses::{CorrectionLosses, correction_losses};
pub use orders::{Delivery, GivenOrder, Proposal};
pub use pool::{
    Added, InspectedPool, MAX_RETIRED_ITEMS, PlacedItem, PoolHealth, activate_pool, add_items,
    configured_folder, measure_panel, pool_health, retire_items, reveal_items, write_trial_pool,
};
pub use replay::{Replayed, draws_to_replay, replay};
pub use review::{AwardToSign, Case, cases, ruling};
pub use rules_diff::{RulesChange, rules_diff};
pub use run::{Worker, serve_api};
pub use signing_key::{Authorisation, prepare_key, replace_key};
pub use source_check::{Vouched, image_files, rebuild_source, source_check};
pub use status::{Standings, standings};
