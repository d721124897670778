//! The copy checks on the stored fingerprints.

mod bases;
mod check;

pub use bases::{known_bases, lookup_of, missing_bases};
pub use check::CopyCheck;
