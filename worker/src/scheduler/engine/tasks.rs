//! The engine track's tasks, which run one at a time, and what is kept between them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use reax_jobs::engine::image::{Candidate, FetchDepth};
use reax_jobs::engine::sweep;
use reax_jobs::on_own_thread;
use reax_rules::engine::{EntryId, Outcome, Task};
use reax_rules::{Blamed, Fault, State};

use super::admit::{admit_image, fetch_image};
use super::measure::measure;
use super::shared_files::list_shared_files;
use crate::chain::Snapshot;
use crate::scheduler::blocked::{Cause, EngineTaskError};
use crate::scheduler::context::Context;

/// A preview may hold the work folder for much longer.
const TIDY_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Preparing,
    Timing,
}

#[derive(Default)]
pub struct EngineTrack {
    /// The image whose models are being measured, so that it is pulled once for all of them.
    pulled: RefCell<Option<(EntryId, Candidate)>>,
    /// Whether no container can be left from before a restart or a host fault.
    is_swept: Cell<bool>,
    phase: Cell<Option<Phase>>,
}

/// The track is busy with this task until the claim is dropped.
pub struct Claim {
    track: Rc<EngineTrack>,
    task: Task,
}

pub fn unconfirmed_track(context: &Context) -> Result<(), Cause> {
    let config = context.config();
    let now = context.clock.now();
    let live_track = config.rulebook.at(now).engine.live_track();
    let engines = &context.state().engine;
    match engines.title_at_stake(now).zip(live_track) {
        Some((champion, track)) if engines.awaits_confirmation_of(track, now) => {
            Err(Cause::UnconfirmedRulebook(champion.commitment.uid))
        }
        _ => Ok(()),
    }
}

impl EngineTrack {
    /// Whether the task needs the whole host. A run whose image is not here only pulls it, and is due again.
    pub fn is_timed(&self, task: &Task) -> bool {
        let pulled = self.pulled.borrow().as_ref().map(|(entry, _)| *entry);
        matches!(task, Task::Measure { run, .. } if Some(run.entry) == pulled)
    }

    pub fn is_timing(&self) -> bool {
        self.phase.get() == Some(Phase::Timing)
    }

    pub fn is_evaluating(&self) -> bool {
        self.phase.get().is_some()
    }

    pub fn claim(self: &Rc<Self>, task: &Task) -> Claim {
        let phase = if self.is_timed(task) {
            Phase::Timing
        } else {
            Phase::Preparing
        };
        self.phase.set(Some(phase));
        Claim {
            track: self.clone(),
            task: task.clone(),
        }
    }

    pub fn is_tidy(&self, state: &State) -> bool {
        self.is_swept.get() && !self.has_needless_image(state)
    }

    /// Removes leftover engines, which would hold GPU memory that the model track needs too.
    pub async fn tidy(&self, context: &Context) -> Result<(), Cause> {
        self.release_image(context).await;
        if !self.is_swept.get() {
            let workdir = context.config().engine.workdir.clone();
            let swept = on_own_thread(move || async move {
                matches!(
                    tokio::time::timeout(TIDY_LIMIT, sweep(&workdir)).await,
                    Ok(Ok(()))
                )
            });
            self.is_swept.set(swept.await);
        }
        Ok(())
    }

    fn has_needless_image(&self, state: &State) -> bool {
        let measured = state
            .engine
            .session
            .as_ref()
            .map(|session| session.subject());
        let pulled = self.pulled.borrow();
        pulled
            .as_ref()
            .is_some_and(|(entry, _)| Some(*entry) != measured)
    }

    /// Removes the pulled image once no session needs it.
    async fn release_image(&self, context: &Context) {
        if self.has_needless_image(&context.state()) {
            let image = self.pulled.take();
            on_own_thread(move || async move { drop(image) }).await;
        }
    }
}

impl Claim {
    #[tracing::instrument(name = "engine", skip_all)]
    pub async fn do_task(self, context: &Context, snapshot: &Snapshot) -> Result<(), Cause> {
        let mut outcome = Box::pin(self.outcome(context, snapshot)).await?;
        let blamed = match &mut outcome {
            Some(Outcome::Screened(_, Err(blamed)) | Outcome::Measured(_, Err(blamed))) => {
                Some(blamed)
            }
            _ => None,
        };
        // The reason may name the owner's files, so it stays out of the public outcome.
        let host_failure = blamed
            .filter(|blamed| blamed.fault == Fault::Host)
            .map(|blamed| std::mem::replace(blamed, Blamed::host("")).reason);
        if let Some(outcome) = outcome {
            context.commit_outcome(&reax_rules::Outcome::Engine(outcome))?;
        }
        self.track.release_image(context).await;
        let Some(reason) = host_failure else {
            return Ok(());
        };
        self.track.is_swept.set(false);
        Err(EngineTaskError::HostFailed(reason).into())
    }

    /// `None` if it has only pulled an image.
    async fn outcome(
        &self,
        context: &Context,
        snapshot: &Snapshot,
    ) -> Result<Option<Outcome>, Cause> {
        let pulled = &self.track.pulled;
        Ok(Some(match self.task {
            Task::Advance { at } => Outcome::Advance {
                at,
                block: snapshot.block,
                block_hash: snapshot.block_hash.as_str().into(),
            },
            Task::CheckCopies { at, entry } => {
                let min_bytes = context
                    .config()
                    .rulebook
                    .at(at)
                    .engine
                    .title
                    .min_shared_bytes;
                let shared = context.store().shared_files(entry, min_bytes)?;
                list_shared_files(context, entry, &shared)?;
                Outcome::CopiesChecked(entry, shared)
            }
            Task::Screen { at, entry, limit_s } => {
                Outcome::Screened(entry, admit_image(context, at, entry, limit_s).await?)
            }
            Task::Measure {
                at,
                ref run,
                limit_s,
            } if self.track.is_timing() => {
                let image = pulled.take().map(|(_, image)| image);
                let (measured, image) = measure(context, image, at, run, limit_s).await?;
                pulled.replace(image.map(|image| (run.entry, image)));
                Outcome::Measured(run.clone(), measured)
            }
            Task::Measure {
                at,
                ref run,
                limit_s,
            } => {
                self.track.release_image(context).await;
                match fetch_image(context, at, run.entry, FetchDepth::Pulled, limit_s).await? {
                    Ok(image) => {
                        pulled.replace(Some((run.entry, image)));
                        return Ok(None);
                    }
                    Err(blamed) => Outcome::Measured(run.clone(), Err(blamed)),
                }
            }
        }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.track.phase.set(None);
    }
}
