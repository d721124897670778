//! Admission: what a repo must hold before its model is run.

mod checks;
mod finding;
mod listing;
mod not_a_model;

pub use checks::{MANIFEST_SCHEMA, check_against_base, check_entry, check_model, declared_base};
pub use finding::Finding;
pub use listing::{Listing, MAX_DEPTH, MAX_DOWNLOAD_GIB, WEIGHTS_SUFFIX, is_downloaded};
pub use not_a_model::NotAModel;
