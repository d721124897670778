//! What the worker makes public: the API's views and the validators' files.

mod publisher;
mod stamp;
mod state_files;

pub use stamp::{Signed, Stamp};
pub use state_files::{Publisher, Served, drafts, spare_upstreams, with_time};
