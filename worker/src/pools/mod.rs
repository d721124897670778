//! The pool's versions, its stored draws and their disclosure, and how long it will last.

mod disclose;
mod generated;
mod revealed;
mod supply;
mod versions;

pub use disclose::{DiscloseError, Prepared};
pub use generated::{GeneratedRow, refuse_generated};
pub use revealed::Revealed;
pub use supply::{SupplyWatch, counted_supply, supply};
pub use versions::{LoadError, Pools, PreparedDraw, load_pool_files, pool_folder};
