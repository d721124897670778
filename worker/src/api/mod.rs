//! Everything that leaves the worker: the public view, and the API, page, table and log lines made of it.
//!
//! The view names each field that it publishes. The API gets only finished views and a copy of the
//! public log, and has no handle to the store or the pools.

mod engine;
mod http;
mod log_copy;
mod metrics;
mod model;
mod page;
mod reviews;
mod schedule;
mod shares;
mod table;
mod view;

pub use http::{Feed, Published, serve};
pub use log_copy::LogCopy;
pub use model::log_line;
pub use reviews::{ReviewView, name};
pub use table::status_table;
pub use view::{Activity, Facts, View};
