//! The logic of the miners' commands.

mod check;
mod compare;
mod default_bases;
pub mod engine_eval;
mod eval;
mod examples;
mod item_run;
mod local;
mod locate;
mod notes;
mod prompts;
mod standing;

pub use check::{CheckOptions, CheckReport, check_package};
pub use compare::{CompareReport, Comparer};
pub use eval::evaluate_model;
pub use examples::write_examples;
pub use item_run::ItemRun;
pub use local::{DeviceChoice, LocalRun, open_on};
pub use locate::locate;
pub use prompts::write_prompts;
pub use standing::standing;
