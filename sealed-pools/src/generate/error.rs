//! The limits on a generated pool, and why generating one can fail.

use std::io;
use std::path::PathBuf;

/// The narrowest generator has about twice this many different items.
pub const MAX_ITEMS_PER_TYPE: usize = 50_000;
pub const MAX_V4_ITEMS: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum GenerateError {
    #[error(
        "a generated pool has 1 to {MAX_ITEMS_PER_TYPE} items per type and at most {MAX_V4_ITEMS} \
         v4 items"
    )]
    Size,
    #[error("{} already exists; a pool is never overwritten, so choose another folder", .0.display())]
    Exists(PathBuf),
    #[error("a generator ran out of different items; ask for fewer")]
    Exhausted,
    #[error("cannot write {}: {error}", .path.display())]
    Write { path: PathBuf, error: io::Error },
}
