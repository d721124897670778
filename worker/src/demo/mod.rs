//! A whole small competition, with the real worker on a clock that skips the waits.

pub mod engine;

pub use engine::DemoEngine;
