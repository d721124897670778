//! The work folder: a socket folder for each running engine, and the latest logs.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reax_common::files::{create_private_dir, wait_for_lock};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::quota;
use crate::engine::error::{EngineError, MAX_FOLDER_ENTRIES, MAX_FOLDER_MIB};

pub const SOCKET_FILE: &str = "engine.sock";
pub const TOKEN_FILE: &str = "token";
/// Starts the name of a folder for layers that are being screened.
pub const STAGING_PREFIX: &str = "screen-";
const MAX_LOG_FILES: usize = 100;
const POLL: Duration = Duration::from_millis(100);

/// One evaluation at a time uses it, so whatever is found in it at the start is a leftover.
pub struct Workdir {
    root: PathBuf,
    _lock: File,
}

/// Open to the engine's user, inside a folder that no other user of the host can enter.
pub struct RunFolder {
    path: PathBuf,
    pub token: String,
}

impl Workdir {
    /// Waits while another evaluation has the folder.
    pub async fn open(root: &Path) -> io::Result<Self> {
        create_private_dir(&root.join("logs"))?;
        let root = root.canonicalize()?;
        let lock = wait_for_lock(File::create(root.join("lock"))?, root.display()).await?;
        create_private_dir(&root.join("run"))?;
        for leftover in fs::read_dir(root.join("run"))? {
            clear(&leftover?.path());
        }
        for entry in fs::read_dir(&root)? {
            let entry = entry?;
            if entry
                .file_name()
                .to_string_lossy()
                .starts_with(STAGING_PREFIX)
            {
                clear(&entry.path());
            }
        }
        fs::create_dir_all(root.join("empty"))?;
        fs::set_permissions(root.join("empty"), Permissions::from_mode(0o755))?;
        Ok(Self { root, _lock: lock })
    }

    pub fn was_used(root: &Path) -> bool {
        root.join("lock").exists()
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// A folder that anyone can read and that holds nothing.
    pub fn empty(&self) -> PathBuf {
        self.root.join("empty")
    }

    /// The label of this folder's containers.
    pub fn owner(&self) -> String {
        format!(
            "engine-{:.16}",
            hex::encode(Sha256::digest(self.root.as_os_str().as_encoded_bytes()))
        )
    }

    pub fn run_folder(&self, hard_quota: bool) -> io::Result<RunFolder> {
        // Short, since the whole path of a Unix socket has 107 bytes at most.
        let path = tempfile::Builder::new()
            .prefix("")
            .tempdir_in(self.root.join("run"))?
            .keep();
        let folder = RunFolder {
            path,
            token: hex::encode(rand::random::<[u8; 24]>()),
        };
        if hard_quota && let Err(error) = quota::mount(&folder.path) {
            tracing::warn!("a socket folder is only watched, as no tmpfs can be mounted: {error}");
        }
        let token = folder.path.join(TOKEN_FILE);
        fs::write(&token, &folder.token)?;
        fs::set_permissions(token, Permissions::from_mode(0o644))?;
        fs::set_permissions(&folder.path, Permissions::from_mode(0o777))?;
        Ok(folder)
    }

    /// Also removes the oldest logs, so that their number stays bounded.
    pub fn log_path(&self, label: &str) -> io::Result<PathBuf> {
        let logs = self.root.join("logs");
        let dated = |file: io::Result<fs::DirEntry>| {
            file.and_then(|file| Ok((file.metadata()?.modified()?, file.path())))
        };
        let mut files = fs::read_dir(&logs)?
            .map(dated)
            .collect::<io::Result<Vec<_>>>()?;
        files.sort();
        files
            .iter()
            .rev()
            .skip(MAX_LOG_FILES)
            .try_for_each(|(_, old)| fs::remove_file(old))?;
        Ok(logs.join(format!("{label}.log")))
    }
}

impl RunFolder {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        clear(&self.path);
    }
}

fn clear(folder: &Path) {
    quota::unmount(folder);
    // An engine's own subfolders can be beyond this user's rights.
    if let Err(error) = fs::remove_dir_all(folder) {
        tracing::warn!(
            "cannot remove {}; remove it as root: {error}",
            folder.display()
        );
    }
}

/// Ends when a socket folder is over its limits. A bind mount has no quota of its own.
pub async fn overflow(folder: PathBuf) -> EngineError {
    while is_within_limits(&folder) {
        tokio::time::sleep(POLL).await;
    }
    EngineError::FolderFull
}

fn is_within_limits(folder: &Path) -> bool {
    let mut bytes = 0;
    WalkDir::new(folder)
        .min_depth(1)
        .into_iter()
        .enumerate()
        .all(|(count, entry)| {
            match entry.and_then(|entry| entry.metadata()) {
                Ok(metadata) => bytes += metadata.blocks() * 512,
                Err(error)
                    if error
                        .io_error()
                        .is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => {}
                Err(_) => return false,
            }
            count < MAX_FOLDER_ENTRIES && bytes <= MAX_FOLDER_MIB << 20
        })
}
