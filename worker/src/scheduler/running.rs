//! The tasks that are under way.

use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use reax_jobs::model::CardIndex;
use reax_rules::model::{self, EntryId};
use reax_rules::{Fault, ModelRef, engine};

use super::blocked::Cause;
use super::model::Examined;
use crate::chain::Snapshot;

/// Names a task. No two of one name run at once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Intake,
    Orders,
    Check(CardIndex),
    KnownBases,
    Admit(EntryId),
    /// Comparing the examined entries with the earlier ones.
    Copies,
    /// Getting a model ready for a draw.
    Prepare(ModelRef),
    /// A draw or a crowning.
    Turn(model::Task),
    OfficialBase,
    Disclose,
    Scrub,
    /// Any task of the engine track.
    Engine,
    /// Removing what the engine track no longer needs.
    TidyEngines,
    /// Names no task, but the wait of an engine entry after a host fault.
    EngineEntry(engine::EntryId),
}

/// What a task leaves for the loop. All else it has committed itself.
pub enum Done {
    Nothing,
    Read(Snapshot),
    Examined(Box<Examined>),
    Unprepared(ModelRef, Fault),
    /// An engine entry waits after this host fault.
    Excused(engine::EntryId, String),
}

impl From<()> for Done {
    fn from((): ()) -> Self {
        Self::Nothing
    }
}

impl From<Option<Examined>> for Done {
    fn from(examined: Option<Examined>) -> Self {
        examined.map_or(Self::Nothing, |examined| Self::Examined(examined.into()))
    }
}

struct Task {
    job: Job,
    since: Timestamp,
    future: LocalBoxFuture<'static, Result<Done, Cause>>,
}

/// They go on only while [`Self::next`] is awaited. Their jobs go on in any case.
#[derive(Default)]
pub struct Running(Vec<Task>);

impl Running {
    pub fn add<T: Into<Done>>(
        &mut self,
        job: Job,
        since: Timestamp,
        task: impl Future<Output = Result<T, Cause>> + 'static,
    ) {
        let future = task.map(|done| done.map(Into::into)).boxed_local();
        self.0.push(Task { job, since, future });
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.0.iter().map(|task| &task.job)
    }

    pub fn since(&self, job: &Job) -> Option<Timestamp> {
        let mut tasks = self.0.iter();
        tasks.find(|task| task.job == *job).map(|task| task.since)
    }

    pub fn has(&self, job: &Job) -> bool {
        self.since(job).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cancel(&mut self, is_over: impl Fn(&Job) -> bool) {
        self.0.retain(|task| !is_over(&task.job));
    }

    /// The next task to end. Dropping this future loses nothing.
    pub async fn next(&mut self) -> (Job, Result<Done, Cause>) {
        std::future::poll_fn(|waker| {
            for place in 0..self.0.len() {
                if let Poll::Ready(done) = self.0[place].future.poll_unpin(waker) {
                    return Poll::Ready((self.0.remove(place).job, done));
                }
            }
            Poll::Pending
        })
        .await
    }
}
