//! The owner's work on the sealed pools.

mod activate;
mod add;
mod generate;
mod health;
mod inspect;
mod panel;
mod retire;
mod reveal;

pub use activate::activate_pool;
pub use add::{Added, add_items};
pub use generate::{configured_folder, write_trial_pool};
pub use health::{PoolHealth, pool_health};
pub use inspect::{InspectedPool, PlacedItem};
pub use panel::measure_panel;
pub use retire::{MAX_RETIRED_ITEMS, retire_items};
pub use reveal::reveal_items;
