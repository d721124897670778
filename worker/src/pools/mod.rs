//! The pool's versions, its stored draws, and how long it will last.

mod versions;
mod watch;

pub use versions::{DrawsLeft, Folder, LoadError, Pools, PreparedDraw, Supply};
pub use watch::SupplyWatch;
