//! The flags that name one of a worker's pools.

use crate::cli::config_arg::ConfigArg;

/// One of a worker's pools.
#[derive(clap::Args)]
pub struct Version {
    /// An earlier or a coming version [default: the one in force]
    #[arg(long, value_name = "NAME")]
    pub pool_version: Option<String>,
    #[command(flatten)]
    pub config: ConfigArg,
}
