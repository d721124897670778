//! Copy checks for models: exact hashes, and the likeness of weights and of answers.
//!
//! Only a hash refuses an entry. Likeness raises its bar, or asks for the owner's review.

mod align;
pub mod answers;
mod checker;
pub mod claims;
mod merge;
mod pair;
mod settings;
mod weights;

pub use checker::CopyChecker;
pub use pair::{Comparison, Flag, Relation};
pub use settings::CopyRules;
pub use weights::{Likeness, PartLikeness, Place, nearest};
