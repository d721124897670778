//! The lease of the whole host. Every job shares it, except a timed engine run, which has it alone.

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, watch};

/// It is served in the order of asking, so a wish for all of it keeps later jobs from starting.
#[derive(Default)]
pub struct Host {
    lock: RwLock<()>,
    is_wanted: watch::Sender<bool>,
}

/// Ends the wish when it is dropped.
struct Wanting<'a>(&'a Host);

impl Host {
    /// Never wait for anything else while holding it.
    pub async fn share(&self) -> RwLockReadGuard<'_, ()> {
        self.lock.read().await
    }

    pub async fn take(&self) -> RwLockWriteGuard<'_, ()> {
        self.is_wanted.send_replace(true);
        let _wanting = Wanting(self);
        self.lock.write().await
    }

    /// Ends when someone waits for all of it.
    pub async fn wanted(&self) {
        self.is_wanted
            .subscribe()
            .wait_for(|is_wanted| *is_wanted)
            .await
            .ok();
    }
}

impl Drop for Wanting<'_> {
    fn drop(&mut self) {
        self.0.is_wanted.send_replace(false);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_timed_run_waits_for_the_running_jobs_and_no_later_job_overtakes_or_joins_it() {
        let host = Host::default();
        let running = host.share().now_or_never().unwrap();
        assert!(host.wanted().now_or_never().is_none());
        let mut timed = pin!(host.take());
        assert!(timed.as_mut().now_or_never().is_none());
        assert!(host.wanted().now_or_never().is_some());
        let mut later = pin!(host.share());
        assert!(later.as_mut().now_or_never().is_none());
        drop(running);
        let alone = timed.now_or_never().unwrap();
        assert!(later.as_mut().now_or_never().is_none());
        drop(alone);
        assert!(later.now_or_never().is_some());
    }
}
