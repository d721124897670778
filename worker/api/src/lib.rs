//! Everything that leaves the worker: the public view, and the API, page, table and log lines made of it.
//!
//! The view names each field that it publishes. The API gets only finished views and a copy of the
//! public log, and has no handle to the store or the pools.

mod archive;
mod changes;
mod engine;
mod entries;
mod event_lines;
mod facts;
mod http;
mod log_copy;
mod meters;
mod metrics;
mod model;
mod page;
mod reviews;
mod schedule;
mod settings;
mod shares;
mod table;
mod time;
mod titles;
mod view;

pub use archive::Archive;
pub use changes::Changes;
pub use entries::SHORT_DIGITS;
pub use event_lines::log_line;
pub use facts::{Activity, Facts, Pace, Provenances, Supply};
pub use http::{Feed, Published, ServedFile, ServedFiles, serve};
pub use log_copy::LogCopy;
pub use meters::{Meters, Stage, Waited};
pub use reviews::{ReviewView, identify_entry, order_log_line, stall_message};
pub use settings::{ApiSettings, DEFAULT_LISTEN};
pub use shares::SharesView;
pub use table::status_table;
pub use time::minute;
pub use view::View;
