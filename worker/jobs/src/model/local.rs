//! The executor that downloads on this machine, and runs every other job in a real sandbox.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use reax_protocol::device::Card;
use reax_protocol::fingerprint::Fingerprint;
use reax_protocol::inspect::Inspection;
use reax_rules::ModelRef;
use reax_rules::model::ProbeKey;
use tokio::sync::RwLock;

use super::error::RunError;
use super::executor::{CardIndex, Executor, Pending, Setup, SharedPins};
use super::questions::{Answered, Questions};
use super::runner;
use crate::model_files::{FetchError, Fetched, Models, Role, folder};
use crate::on_own_thread;
use crate::sandbox::Sandbox;

/// An inspection has this long, and the time in which a slow disk reads the weights.
const INSPECTION_TIME: Duration = Duration::from_secs(120);
const SLOW_DISK_BYTES_PER_S: u64 = 50 << 20;

pub struct LocalExecutor {
    models: Models,
    /// One for each card. Tidying takes the write lock, since it would remove a running container.
    sandboxes: Arc<RwLock<Vec<Sandbox>>>,
    setup: RefCell<Setup>,
}

impl LocalExecutor {
    /// There is at least one sandbox.
    pub fn new(models: Models, sandboxes: Vec<Sandbox>) -> Self {
        Self {
            models,
            setup: setup_of(&sandboxes[0]).into(),
            sandboxes: Arc::new(RwLock::new(sandboxes)),
        }
    }

    fn in_sandbox<T: Send + 'static>(
        &self,
        card: CardIndex,
        job: impl AsyncFnOnce(&Sandbox) -> T + Send + 'static,
    ) -> Pending<'_, T> {
        let sandboxes = self.sandboxes.clone();
        on_own_thread(move || async move { job(&sandboxes.read().await[card.0]).await })
            .boxed_local()
    }
}

fn setup_of(sandbox: &Sandbox) -> Setup {
    Setup {
        kind: sandbox.settings().kind,
        image: sandbox.image().map(Into::into),
        identity: sandbox.identity(),
    }
}

impl Executor for LocalExecutor {
    fn setup(&self) -> Setup {
        self.setup.borrow().clone()
    }

    fn sleep(&self, span: Duration) -> Pending<'_, ()> {
        tokio::time::sleep(span).boxed_local()
    }

    fn tidy(&self) -> Pending<'_, Result<(), RunError>> {
        let sandboxes = self.sandboxes.clone();
        let tidied = on_own_thread(move || async move {
            if let Ok(mut idle) = sandboxes.try_write() {
                for sandbox in idle.iter_mut() {
                    sandbox.tidy().await?;
                }
            }
            Ok::<_, RunError>(setup_of(&sandboxes.read().await[0]))
        });
        async move {
            self.setup.replace(tidied.await?);
            Ok(())
        }
        .boxed_local()
    }

    fn fetch(
        &self,
        model: ModelRef,
        role: Role,
        pins: SharedPins,
    ) -> Pending<'_, Result<Fetched, FetchError>> {
        let models = self.models.clone();
        on_own_thread(move || async move { models.fetch(&model, role, &*pins).await }).boxed_local()
    }

    fn is_closed(&self, model: ModelRef) -> Pending<'_, bool> {
        let models = self.models.clone();
        on_own_thread(move || async move { models.is_closed(&model).await }).boxed_local()
    }

    fn inspect(&self, dir: PathBuf) -> Pending<'_, Result<Inspection, RunError>> {
        self.in_sandbox(CardIndex(0), async move |sandbox| {
            let bytes = folder::listing(&dir).map_or(0, |listing| listing.weight_bytes());
            // In a cluster, as many inspections as there are cards read the one volume.
            let settings = sandbox.settings();
            let readers = settings.node().map_or(1, |_| settings.gpus.len()) as u64;
            let limit =
                INSPECTION_TIME + Duration::from_secs(readers * bytes / SLOW_DISK_BYTES_PER_S);
            runner::inspect_entry(sandbox, &dir, Some(limit)).await
        })
    }

    fn describe(&self, card: CardIndex) -> Pending<'_, Result<Option<Card>, RunError>> {
        self.in_sandbox(card, async |sandbox| runner::card(sandbox).await)
    }

    fn note_check(&self, card: CardIndex, has_passed: bool) -> Pending<'_, ()> {
        self.in_sandbox(card, async move |sandbox| sandbox.note_check(has_passed))
    }

    fn fingerprint(
        &self,
        card: CardIndex,
        dir: PathBuf,
        key: ProbeKey,
    ) -> Pending<'_, Result<Fingerprint, RunError>> {
        self.in_sandbox(card, async move |sandbox| {
            runner::fingerprint(sandbox, &dir, &key).await
        })
    }

    fn answer(
        &self,
        card: CardIndex,
        dir: PathBuf,
        questions: Questions,
    ) -> Pending<'_, Result<Answered, RunError>> {
        self.in_sandbox(card, async move |sandbox| {
            runner::answer(sandbox, &dir, &questions, |_| {}).await
        })
    }
}
