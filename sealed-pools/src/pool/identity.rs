//! Tells whether files have changed, without reading them.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Two writes within one tick of the file system's clock leave the same time of change.
const TICK: Duration = Duration::from_millis(50);
/// Of a file system that keeps only whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// It differs after any change to one of the files, or to its mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilesIdentity(Vec<(PathBuf, Option<FileIdentity>)>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct FileIdentity {
    device: u64,
    inode: u64,
    bytes: u64,
    /// Unlike the time of modification, no program can set it.
    changed: SystemTime,
}

impl FilesIdentity {
    /// Take it before the files are read. `None` if a later change could go unnoticed.
    pub fn of(paths: &[PathBuf]) -> Option<Self> {
        let files = paths.iter().map(|path| match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Some((path.clone(), None)),
            _ => Some((path.clone(), Some(FileIdentity::of(path)?))),
        });
        files.collect::<Option<_>>().map(Self)
    }
}

impl FileIdentity {
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        let nanoseconds = file.ctime_nsec().try_into().ok()?;
        let changed = UNIX_EPOCH + Duration::new(file.ctime().try_into().ok()?, nanoseconds);
        let age = changed.elapsed().unwrap_or_else(|ahead| ahead.duration());
        let tick = if nanoseconds == 0 { COARSE_TICK } else { TICK };
        (age > tick).then(|| Self {
            device: file.dev(),
            inode: file.ino(),
            bytes: file.size(),
            changed,
        })
    }
}
