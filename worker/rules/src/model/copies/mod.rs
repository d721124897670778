//! Copy checks for models: exact hashes, and the likeness of weights and of answers.
//!
//! An entry is refused only for a hash, or for having the weights of a known base. Likeness to another
//! entry raises its bar, or asks for the owner's review.

mod align;
pub mod answers;
mod bases;
mod checker;
pub mod claims;
mod disputes;
mod merge;
mod noise;
mod pair;
mod products;
mod settings;
mod shape;
mod weights;

pub use bases::{BaseSearch, NamedBy, Sameness, Upload};
pub use checker::CopyChecker;
pub(crate) use disputes::uphold;
pub use pair::{Comparison, Flag, Relation, outline_obstacles};
pub use settings::CopyRules;
pub use shape::Shape;
pub use weights::{Likeness, PartLikeness, Place, nearest};
