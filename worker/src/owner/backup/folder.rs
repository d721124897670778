//! A backup as a folder, in which a worker can start.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use reax_common::files;

use super::contents::Part;

pub fn copy_parts(parts: &[Part], to: &Path) -> anyhow::Result<()> {
    for part in parts {
        match copy(part, to) {
            Err(error) if part.is_model => {
                tracing::warn!("the backup lacks {}: {error}", part.path.display());
                fs::remove_dir_all(to.join(&part.name)).ok();
            }
            copied => copied.with_context(|| format!("cannot copy {}", part.path.display()))?,
        }
    }
    Ok(())
}

fn copy(part: &Part, to: &Path) -> io::Result<()> {
    files::create_private_dir(to.join(&part.name).parent().unwrap_or(to))?;
    for entry in part.entries() {
        let (entry, name) = entry?;
        let target = to.join(name);
        // Weights never change, so a hard link is as good as a copy.
        let is_weights = part.is_model
            && entry
                .path()
                .extension()
                .is_some_and(|suffix| suffix == "safetensors");
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target)?;
        } else if is_weights && fs::hard_link(entry.path().canonicalize()?, &target).is_ok() {
            continue;
        } else {
            fs::copy(entry.path(), &target)?;
        }
        fs::set_permissions(&target, Permissions::from_mode(part.mode_of(&entry)))?;
        File::open(&target)?.sync_all()?;
    }
    Ok(())
}
