//! Lets others compute a draw's scores again, while most of its items stay sealed.
//!
//! Each run has a Merkle tree with a leaf for each item. A leaf holds the item's shape and the run's
//! marks, which are all that a score depends on, and salted hashes of the item and of the answers. A
//! [`MarkedDraw`] shows every leaf. An [`Opening`] shows what the hashes of one item hide, and a
//! [`Lottery`] says which items must be opened.

mod lottery;
mod marked;
mod opening;
mod seals;
mod shape;

pub use lottery::{Lottery, Stake};
pub use marked::{Malformed, MarkedDraw};
pub use opening::{Mismatch, Opening};
pub use shape::StandIns;
