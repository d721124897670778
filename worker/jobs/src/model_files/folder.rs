//! Model folders that the sandbox's unprivileged user can read, whatever the umask.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use reax_protocol::inspect::has_refused_suffix;
use reax_rules::model::admission::{Listing, MAX_DEPTH, is_downloaded};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

const MAX_ENTRIES: usize = 10_000;

/// Creates the folder, and any missing one above it, for all to read.
pub fn create_readable_dir(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|dir| !dir.exists()).collect();
    fs::create_dir_all(path)?;
    for dir in missing.into_iter().filter(|dir| dir.exists()) {
        fs::set_permissions(dir, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// Creates the file, and any missing folder above it, for all to read.
pub fn create_readable(path: &Path) -> io::Result<File> {
    create_readable_dir(path.parent().unwrap_or(path))?;
    let file = File::create(path)?;
    file.set_permissions(Permissions::from_mode(0o644))?;
    Ok(file)
}

pub fn write_readable(path: &Path, content: &[u8]) -> io::Result<()> {
    create_readable(path)?.write_all(content)
}

/// The folder, or else the one in which it would be made.
pub fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|dir| dir.exists()).unwrap_or(path)
}

/// How much an unprivileged user may still write to the disk that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// What the Hub would list if the folder were uploaded, following links.
pub fn listing(dir: &Path) -> io::Result<Listing> {
    let files = entries(dir)?
        .into_iter()
        .filter(|entry| !entry.file_type().is_dir());
    let sizes = files.map(|file| {
        let path = file.path().strip_prefix(dir).map_err(io::Error::other)?;
        Ok((path.to_string_lossy().into_owned(), file.metadata()?.len()))
    });
    sizes.collect::<io::Result<_>>().map(Listing)
}

/// Whether a sandbox can take the folder as it is: no link, no refused format, nothing unreadable.
pub fn is_plain(dir: &Path) -> io::Result<bool> {
    for entry in entries(dir)? {
        let needed = if entry.file_type().is_dir() {
            0o005
        } else {
            0o004
        };
        if (entry.path_is_symlink() && entry.depth() > 0)
            || has_refused_suffix(&entry.file_name().to_string_lossy())
            || entry.metadata()?.mode() & needed != needed
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a process of this user can read the folder as it is, when it may not leave the folder.
pub fn has_no_links(dir: &Path) -> io::Result<bool> {
    let is_link = |entry: &DirEntry| entry.path_is_symlink() && entry.depth() > 0;
    Ok(!entries(dir)?.iter().any(is_link))
}

/// Puts the files that the worker would download from `from` into `to`, following links.
pub fn stage(from: &Path, to: &Path) -> io::Result<()> {
    stage_to_depth(from, to, MAX_DEPTH)
}

/// As [`stage`], without the folders. A model's own files are all at the root.
pub fn stage_root(from: &Path, to: &Path) -> io::Result<()> {
    stage_to_depth(from, to, 1)
}

fn stage_to_depth(from: &Path, to: &Path, depth: usize) -> io::Result<()> {
    create_readable_dir(to)?;
    for entry in entries(from)?.iter().filter(|entry| entry.depth() <= depth) {
        if !entry.file_type().is_file() || !is_downloaded(&entry.file_name().to_string_lossy()) {
            continue;
        }
        let source = entry.path().canonicalize()?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        let mut file = create_readable(&target)?;
        let metadata = source.metadata()?;
        // Weights are large, so they are linked wherever a link would be readable.
        if metadata.mode() & 0o004 != 0 && metadata.dev() == file.metadata()?.dev() {
            let link = target.with_added_extension("link");
            if fs::hard_link(&source, &link).is_ok() {
                fs::rename(link, target)?;
                continue;
            }
        }
        io::copy(&mut File::open(source)?, &mut file)?;
    }
    Ok(())
}

fn entries(dir: &Path) -> io::Result<Vec<DirEntry>> {
    let is_tooling = |entry: &DirEntry| {
        [".git", ".cache"]
            .iter()
            .any(|name| entry.file_name() == *name)
    };
    let walk = WalkDir::new(dir)
        .follow_links(true)
        .max_depth(MAX_DEPTH + 1)
        .into_iter();
    let walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_tooling(entry));
    let entries = walk.take(MAX_ENTRIES + 1).collect::<Result<Vec<_>, _>>()?;
    if entries.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!(
            "it holds over {MAX_ENTRIES} files"
        )));
    } else if entries.iter().any(|entry| entry.depth() > MAX_DEPTH) {
        return Err(io::Error::other(format!(
            "it is over {MAX_DEPTH} levels deep"
        )));
    }
    Ok(entries)
}

/// A model's folder, and what would change with any of its files. Nobody can set an inode's change time.
#[derive(Clone, PartialEq)]
pub struct Watched {
    pub path: PathBuf,
    files: BTreeMap<PathBuf, (u64, u64, i64, i64)>,
}

impl Watched {
    pub fn new(path: PathBuf) -> io::Result<Self> {
        let stamp = |entry: DirEntry| {
            let metadata = entry.metadata()?;
            Ok((
                entry.into_path(),
                (
                    metadata.ino(),
                    metadata.len(),
                    metadata.ctime(),
                    metadata.ctime_nsec(),
                ),
            ))
        };
        let files = entries(&path)?
            .into_iter()
            .filter(|entry| !entry.file_type().is_dir());
        Ok(Self {
            files: files.map(stamp).collect::<io::Result<_>>()?,
            path,
        })
    }

    /// It changes with any of the files.
    pub fn identity(&self) -> String {
        hex::encode(Sha256::digest(format!("{:?}", self.files)))
    }

    pub fn is_unchanged(&self) -> bool {
        Self::new(self.path.clone()).is_ok_and(|now| now == *self)
    }
}
