//! The logic of the validators' commands.

mod client;
mod follow;
pub mod log;

pub use client::{Client, parse_key, parse_url};
pub use follow::{Follower, check};
pub use log::{Defect, Mirror, Verified};
