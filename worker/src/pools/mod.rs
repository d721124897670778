//! The pool's versions, its stored draws and their disclosure, and how long it will last.

mod disclose;
mod generated;
mod pace;
mod revealed;
mod supply;
mod tags;
mod versions;

pub use disclose::{DiscloseError, Prepared};
pub use generated::{GeneratedRow, refuse_generated};
pub use pace::DAY;
pub use revealed::Revealed;
pub use supply::{SupplyWatch, WARNING_DAYS, counted_supply, supply};
pub use tags::item_tag;
pub use versions::{LoadError, Pools, PreparedDraw, load_pool_files, pool_folder};
