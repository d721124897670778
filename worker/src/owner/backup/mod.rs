//! Backups, as a folder or as one encrypted file.

mod archive;
mod contents;
mod folder;
mod outside;
mod write;

pub use archive::{Recipient, unpack_backup};
pub use outside::put_back_moved_files;
pub use write::{BackupOptions, back_up};
