//! The jobs of the model track, apart from where they run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use reax_protocol::device::Card;
use reax_protocol::fingerprint::Fingerprint;
use reax_protocol::inspect::Inspection;
use reax_rules::ModelRef;
use reax_rules::model::{ProbeKey, SandboxKind};

use super::error::RunError;
use super::questions::{Answered, Questions};
use crate::model_files::{FetchError, Fetched, Pinned, Role};

/// Dropping it ends the job, and leaves nothing of it behind.
pub type Pending<'a, T> = LocalBoxFuture<'a, T>;

/// Tells what is pinned at the moment of an eviction.
pub type SharedPins = Arc<dyn Fn() -> Pinned + Send + Sync>;

/// A card's place in `sandbox.gpus`. The CPU counts as one card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CardIndex(pub usize);

/// What the runner runs in.
#[derive(Clone)]
pub struct Setup {
    pub kind: SandboxKind,
    /// The id of the image, if there is one.
    pub image: Option<String>,
    /// It changes whenever the runner, or what it runs on, does.
    pub identity: String,
}

/// Each job takes owned data, and blocks neither its caller nor another job. The caller sees to it that
/// a card has one job at a time.
pub trait Executor {
    fn setup(&self) -> Setup;

    /// The scheduler has no other timer, so a simulation can skip every wait.
    fn sleep(&self, span: Duration) -> Pending<'_, ()>;

    /// Removes what a failure has left behind.
    fn tidy(&self) -> Pending<'_, Result<(), RunError>>;

    fn fetch(
        &self,
        model: ModelRef,
        role: Role,
        pins: SharedPins,
    ) -> Pending<'_, Result<Fetched, FetchError>>;

    /// Whether the model's repo has been made private, gated or deleted.
    fn is_closed(&self, model: ModelRef) -> Pending<'_, bool>;

    /// Reads and hashes every file.
    fn inspect(&self, dir: PathBuf) -> Pending<'_, Result<Inspection, RunError>>;

    /// The card as it is now; `None` for the CPU.
    fn describe(&self, card: CardIndex) -> Pending<'_, Result<Option<Card>, RunError>>;

    /// The card's latest job was a canary or a control, and this was its result.
    fn note_check(&self, _card: CardIndex, _has_passed: bool) -> Pending<'_, ()> {
        Box::pin(async {})
    }

    fn fingerprint(
        &self,
        card: CardIndex,
        dir: PathBuf,
        key: ProbeKey,
    ) -> Pending<'_, Result<Fingerprint, RunError>>;

    fn answer(
        &self,
        card: CardIndex,
        dir: PathBuf,
        questions: Questions,
    ) -> Pending<'_, Result<Answered, RunError>>;
}
