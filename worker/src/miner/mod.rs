//! The logic of the miners' commands.

mod local;

pub use local::{DeviceChoice, open_local_sandbox, open_on, run_exit};
