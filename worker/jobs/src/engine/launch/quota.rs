//! A hard limit for a socket folder: a small tmpfs, which only a privileged worker can mount.

use std::ffi::CString;
use std::io;
use std::path::Path;

use rustix::mount::{MountFlags, UnmountFlags};

use crate::engine::error::{MAX_FOLDER_ENTRIES, MAX_FOLDER_MIB};

/// Twice the limits, so that an engine is told of them before a write of its own fails.
pub fn mount(folder: &Path) -> io::Result<()> {
    let options = format!(
        "size={}m,nr_inodes={}",
        2 * MAX_FOLDER_MIB,
        2 * MAX_FOLDER_ENTRIES
    );
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(rustix::mount::mount(
        "tmpfs",
        folder,
        "tmpfs",
        flags,
        &*CString::new(options)?,
    )?)
}

/// Discards the folder's tmpfs with all that is in it, if it has one.
pub fn unmount(folder: &Path) {
    rustix::mount::unmount(folder, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW).ok();
}
