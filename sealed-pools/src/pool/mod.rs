//! Sealed pools: how they are read, checked and extended.

mod add;
mod cache;
mod checks;
mod contents;
mod error;
mod files;
mod groups;
mod history;
mod identity;
mod load;
mod near_duplicates;
mod retire;
mod rows;
mod sets;
pub mod tree;

pub use add::{Additions, Used};
pub use cache::PoolCache;
pub use contents::Pool;
pub use error::PoolError;
pub use files::PoolPaths;
pub use groups::ItemGroup;
pub use identity::FilesIdentity;
pub(crate) use rows::{PoolRow, TypeRows};
