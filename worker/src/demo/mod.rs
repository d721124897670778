//! A whole small competition, with the real worker on a clock that skips the waits.

mod competition;
mod engine;
mod entries;
mod owner;
mod story;

pub use competition::run_demo;
pub use owner::DemoOptions;
