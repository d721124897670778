//! The tasks that watch a running engine, and the first failure that they find.

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::log::Log;
use crate::engine::error::EngineError;

/// Where a starting engine's watchers go, and what they report to.
pub struct Watch<'a> {
    pub watchers: &'a mut JoinSet<()>,
    pub failures: &'a Failures,
    pub log: &'a Log,
}

/// Holds the first thing that a watcher found.
#[derive(Clone)]
pub struct Failures(pub watch::Sender<Option<EngineError>>);

impl Failures {
    pub async fn note(self, found: impl Future<Output = EngineError>) {
        let failure = found.await;
        self.0
            .send_modify(|first| *first = first.take().or(Some(failure)));
    }

    pub async fn first(&self) -> EngineError {
        let mut receiver = self.0.subscribe();
        loop {
            if let Some(failure) = receiver.borrow_and_update().clone() {
                return failure;
            }
            receiver.changed().await.ok();
        }
    }
}
