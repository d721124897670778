//! Sealed pools: how they are read, checked and extended.

mod add;
mod checks;
mod contents;
mod error;
mod files;
mod load;
mod retire;
pub mod tree;

pub use add::{Additions, Used};
pub use contents::Pool;
pub(crate) use contents::TypeRows;
pub use error::PoolError;
pub use files::PoolPaths;
