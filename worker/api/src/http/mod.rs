//! The read-only HTTP API, which hands out prebuilt views.

mod feed;
mod reply;
mod routes;
mod server;

pub use feed::{Feed, Published, ServedFile, ServedFiles};
pub use server::serve;
