//! The logic of the miners' commands.

mod check;
mod compare;
mod default_bases;
pub mod engine_eval;
mod eval;
mod local;
mod locate;

pub use check::{CheckReport, check_package};
pub use compare::{CompareReport, Comparer};
pub use eval::{EvalOptions, evaluate_model};
pub use local::{DeviceChoice, LocalRun, open_on};
pub use locate::locate;
