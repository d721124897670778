//! What every part of the worker needs: files, text and the clock.

pub mod clock;
pub mod files;
pub mod text;
