//! What crosses the sandbox wall between the worker and `reax-runner`, and the prompt text.
//!
//! The runner reads JSON Lines on stdin and writes JSON Lines on stdout. A run that has been given
//! a secret answers with [`answer::Reply`] or [`fingerprint::Reply`], which have no field that could
//! carry text. Free text comes only from [`device`], [`inspect`] and [`probe`], which are given
//! nothing private.

pub mod answer;
pub mod device;
pub mod engine;
pub mod fingerprint;
pub mod folder;
pub mod inspect;
pub mod probe;
pub mod prompt;
pub mod python_json;
pub mod screen;
pub mod tokenize;

pub use prompt::{MAX_OPTIONS, MIN_OPTIONS, Prompt};
