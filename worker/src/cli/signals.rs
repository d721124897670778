//! Running a command's work until it ends, or until SIGINT or SIGTERM.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use crate::exit::{self, Exit};

/// Docker and `docker compose` send SIGKILL after 10 s.
const GRACE: Duration = Duration::from_secs(8);

/// Runs `work` on this thread; `None` if a signal came first. Either way it is dropped, which removes
/// its sandbox.
pub fn until_signal<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<Option<T>> {
    tokio::runtime::Runtime::new()
        .map_err(exit::host_fault)?
        .block_on(async {
            let mut interrupt = signal(SignalKind::interrupt()).map_err(exit::host_fault)?;
            let mut terminate = signal(SignalKind::terminate()).map_err(exit::host_fault)?;
            // A task of its own, since `work` may be blocking this thread.
            let signalled = tokio::spawn(async move {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                tracing::info!("stopping");
                std::thread::spawn(give_up_later);
            });
            tokio::select! {
                result = work => result.map(Some),
                _ = signalled => Ok(None),
            }
        })
}

/// Like `until_signal`, for a command that must have a result: a signal is an error.
pub fn until_done<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    until_signal(work)?.ok_or_else(|| exit::refused(anyhow::anyhow!("interrupted")))
}

/// Exits once the grace period is over. Every write is atomic, so nothing is lost.
fn give_up_later() {
    std::thread::sleep(GRACE);
    tracing::warn!(
        "a step does not end, so it is cut off; the next start removes any container that it left"
    );
    std::process::exit(Exit::HostFault as i32);
}
