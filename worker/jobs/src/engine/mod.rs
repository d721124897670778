//! The engine track's job: from an image to a verdict.
//!
//! [`evaluate`] checks the host and the image, and then measures each declared model in a session
//! of its own. The worker and `reax-engine-eval` differ only in the job's [`Mode`].

mod client;
mod error;
mod evaluate;
mod executor;
mod fetch;
mod gpu;
mod holdout;
pub mod image;
mod job;
mod launch;
mod local;
mod preflight;
mod prepare;
mod rebuild;
mod session;
mod settings;
mod snapshots;
mod source;
mod spelling;

pub use client::Client;
pub use error::EngineError;
pub use evaluate::evaluate;
pub use executor::{EngineExecutor, ImageJob, RunJob, RunReport, ScreenReport};
pub use fetch::wait_for_workdir;
pub use gpu::Gpu;
pub use holdout::{lines_of, read_holdout};
pub use job::{EngineJob, HostSettings, Mode, Part, Report, WorstItem, geometric_mean};
pub use local::LocalEngines;
pub use preflight::{holdout_shortfall, runtime_shortfall, wrong_pin};
pub use prepare::prepare;
pub use rebuild::{RebuildError, Recipe, rebuild};
pub use settings::EngineSettings;
pub use source::{Finding, Source, is_native};
