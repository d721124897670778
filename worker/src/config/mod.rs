//! `worker.toml`, upstream's variables, and the files in a worker's folder.

mod file;
mod notify;
pub mod paths;
mod remote;
mod rulebook;
mod tables;
pub mod variables;

pub use file::{Config, FILE_NAME};
pub use remote::{APPROVALS_FILE, RemoteSettings, parse_key};
pub use rulebook::effective_rulebook;
pub use tables::{EntryPattern, WorkerSettings};
