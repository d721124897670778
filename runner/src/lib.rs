//! Opens and runs model packages: the only code that parses or computes on a miner's files.
//!
//! A [`package::Package`] is a checked folder. An [`inference::Engine`] runs its [`decoder`] over
//! [`wave`]s of prompts with the arithmetic of [`ops`]. [`answer`], [`inspect`], [`bench`],
//! [`fingerprint`], [`probe`] and [`serve`] are the commands, and [`confine`] is the process sandbox.

pub mod answer;
pub mod bench;
pub mod config;
pub mod confine;
pub mod decoder;
pub mod error;
pub mod fingerprint;
mod folder;
pub mod inference;
pub mod inspect;
mod licence;
pub mod lines;
pub mod ops;
pub mod package;
pub mod pod;
pub mod probe;
pub mod screen;
pub mod serve;
pub mod source;
pub mod start;
pub mod tokenize;
pub mod tokenizer;
pub mod wave;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
