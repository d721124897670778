//! What every part of the worker needs: files, text and the clock.

pub mod clock;
pub mod core_dumps;
pub mod files;
mod lines;
pub mod text;

pub use lines::{TextLine, TextLines};
