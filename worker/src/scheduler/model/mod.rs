//! The model track.

mod admit;
mod answer;
mod blame;
mod canary;
mod choose_items;
mod device_failure;
mod fingerprints;
mod known_bases;
mod markers;
mod official_base;
mod open_draw;
mod recheck;
mod run_draw;

pub use admit::admit;
pub use canary::check_host;
pub use choose_items::{Chosen, choose_items};
pub use fingerprints::take_fingerprint;
pub use markers::take_in_model_markers;
pub use official_base::{OfficialBase, base_comparison};
pub use open_draw::{open_draw, resume_draw};
pub use recheck::update_known_bases;
