//! Puts a cached model into another cache, such as a backup's.

use std::fs;
use std::io;
use std::path::Path;

use reax_rules::ModelRef;

use super::download_lock::listing_path;
use super::fetched::path_in;

/// Files are hard links where the disk allows that, and otherwise copies. A model that `from` lacks is skipped.
pub fn copy_cached(from: &Path, to: &Path, model: &ModelRef) -> io::Result<()> {
    let source = path_in(from, model);
    let target = path_in(to, model);
    if !source.is_dir() {
        return Ok(());
    }
    let copy = || {
        link_folder(&source, &target)?;
        // The listing is also a lock, which the two caches must not share.
        copy_file(&listing_path(&source), &listing_path(&target))
    };
    copy().inspect_err(|_| drop(fs::remove_dir_all(&target)))
}

fn link_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for child in fs::read_dir(from)? {
        let child = child?;
        let target = to.join(child.file_name());
        if child.file_type()?.is_dir() {
            link_folder(&child.path(), &target)?;
        } else if fs::hard_link(child.path(), &target).is_err() {
            copy_file(&child.path(), &target)?;
        }
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    fs::File::open(to)?.sync_all()
}
