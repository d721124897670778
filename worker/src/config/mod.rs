//! `worker.toml`, upstream's variables, and the files in a worker's folder.

mod file;
pub mod paths;
mod remote;
pub mod variables;

pub use file::{ApiSettings, Config, DEFAULT_LISTEN, FILE_NAME};
pub use remote::{APPROVALS_FILE, FILES, MAX_AHEAD_S, RemoteSettings};
