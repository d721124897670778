//! Small text files that the owner edits, files that only the owner may read, and files for all to read.

use std::fmt::Display;
use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Reads UTF-8 text of at most `max_bytes`, less its byte order mark.
pub fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(max_bytes as u64 + 1))?;
    if text.len() > max_bytes {
        return Err(io::Error::other(format!(
            "it is over the limit of {max_bytes} bytes"
        )));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Returns the file once it is locked. If it must wait, it logs that it waits for `what`.
pub async fn wait_for_lock(file: File, what: impl Display) -> io::Result<File> {
    if file.try_lock().is_ok() {
        return Ok(file);
    }
    tracing::info!("waiting for a turn on {what}");
    // A runtime waits for its own blocking threads when it shuts down, so this is a plain thread.
    let (sender, locked) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(file.lock().map(|()| file)).ok());
    locked.await.map_err(io::Error::other).flatten()
}

pub fn is_private(path: &Path) -> io::Result<bool> {
    Ok(path.metadata()?.permissions().mode() & 0o077 == 0)
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Fails if the file exists.
pub fn create_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(content)?;
    file.sync_all()
}

/// A private file in the folder of `path`, which can later take its place.
pub fn temporary_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let path = std::path::absolute(path)?;
    tempfile::NamedTempFile::new_in(path.parent().ok_or(io::ErrorKind::InvalidFilename)?)
}

/// A reader sees the old file or the new one, and only the owner can read it.
pub fn replace_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut new = temporary_beside(path)?;
    new.write_all(content)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    sync_folder_of(path)
}

/// Makes a new or renamed file outlast a loss of power.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    File::open(path.parent().ok_or(io::ErrorKind::InvalidFilename)?)?.sync_all()
}

/// A reader under any user sees the old file or the new one. A missing folder is made.
pub fn replace_public(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let dir = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    if !dir.exists() {
        std::fs::create_dir_all(dir)?;
        std::fs::set_permissions(dir, Permissions::from_mode(0o755))?;
    }
    let mut new = tempfile::NamedTempFile::new_in(dir)?;
    new.write_all(content)?;
    new.as_file()
        .set_permissions(Permissions::from_mode(0o644))?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    File::open(dir)?.sync_all()
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the token {path}")]
pub struct TokenError {
    path: PathBuf,
    source: io::Error,
}

/// A bearer token, less the white space around it.
pub fn read_token(path: &Path) -> Result<String, TokenError> {
    let unreadable = |source| TokenError {
        path: path.into(),
        source,
    };
    let text = read_text(path, 1024).map_err(unreadable)?;
    let token = text.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(unreadable(io::Error::other(
            "it must hold one word of printable ASCII",
        )));
    }
    Ok(token.into())
}
