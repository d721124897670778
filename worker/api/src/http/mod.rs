//! The read-only HTTP API, which hands out prebuilt views.

mod feed;
mod pages;
mod reply;
mod routes;
mod seats;
mod server;

pub use feed::{Feed, Published, ServedFile, ServedFiles};
pub use server::serve;
