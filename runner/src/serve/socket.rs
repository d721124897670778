//! Creates the socket, serves it on its own thread, and removes it at the end.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{io, process, thread};

use axum::Router;
use tokio::net::UnixListener;
use tokio::runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::error::ServeError;

/// The harness connects as another user.
const MODE: u32 = 0o666;

/// Removes the socket when dropped.
pub struct SocketFile(PathBuf);

/// Serves until SIGTERM or SIGINT, and then ends the process without waiting for a wave or a load.
pub fn listen(path: &Path, router: Router) -> Result<SocketFile, ServeError> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let _context = runtime.enter();
    // The kernel drops these signals for a PID 1 that has no handler.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = bind(path).map_err(|cause| ServeError::Listen {
        path: path.into(),
        cause,
    })?;
    let file = SocketFile(path.into());
    thread::Builder::new().name("http".into()).spawn(move || {
        runtime.spawn(axum::serve(listener, router).into_future());
        runtime.block_on(async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        });
        drop(file);
        process::exit(0)
    })?;
    Ok(SocketFile(path.into()))
}

fn bind(path: &Path) -> io::Result<UnixListener> {
    // A killed engine leaves its socket behind. Anything else at the path is not ours to remove.
    let is_socket =
        fs::symlink_metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket());
    let refused = |cause: io::Error| cause.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && UnixStream::connect(path).is_err_and(refused) {
        fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(MODE))?;
    Ok(listener)
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // If this fails, the next start removes it.
        fs::remove_file(&self.0).ok();
    }
}
