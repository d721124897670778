//! The model track.

mod admit;
mod answer;
mod base;
mod blame;
mod canary;
mod cast;
mod choose_items;
mod compare;
mod crown;
mod device_failure;
mod disclose;
mod files;
mod fingerprints;
mod known_bases;
mod markers;
mod official_base;
mod open_draw;
mod recheck;
mod run_draw;
mod scrub;

pub use admit::examine;
pub use answer::run_on_any_card;
pub use base::BaseFailures;
pub use canary::{canary_names, check_card};
pub use cast::{Cast, prepare};
pub use choose_items::{Chosen, choose_items};
pub use compare::{Examined, commit_admission};
pub use crown::crown;
pub use disclose::Disclosures;
pub use fingerprints::retake_fingerprint;
pub use known_bases::take_known_bases;
pub use markers::take_in_model_markers;
pub use official_base::{OfficialBase, base_comparison};
pub use open_draw::{open_draw, resume_draw};
pub use recheck::recheck_entries;
pub use scrub::scrub;
