//! The engine track's tasks, which run one at a time, and what is kept between them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use reax_common::text::{error_chain, sanitize};
use reax_rules::engine::{EntryId, Outcome, Run, Task};
use reax_rules::{Blamed, Digest, Fault};
use reax_store::Private;
use reax_store::notes::EngineFailure;

use super::admit::{admit_image, pull_image};
use super::measure::measure;
use super::shared_files::list_shared_files;
use crate::chain::Snapshot;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::running::Done;
use crate::scheduler::seed_block::await_block;

#[derive(Default)]
pub struct EngineTrack {
    /// The session and the entry whose image is ready to run.
    pulled: Cell<Option<(u32, EntryId)>>,
    /// The images that Docker keeps. `None` while a restart or a failure may have left anything behind.
    kept: RefCell<Option<BTreeSet<Digest>>>,
    task: RefCell<Option<Task>>,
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

fn wanted_images(context: &Context) -> BTreeSet<Digest> {
    let config = context.config();
    let rules = &config.rulebook.at(context.clock.now()).engine;
    let wanted = |track| context.state().engine.kept_images(&rules.title, track);
    rules.live_track().map(wanted).unwrap_or_default()
}

impl EngineTrack {
    /// Whether the task needs the whole host. A run whose image is not here only pulls it, and is due again.
    pub fn is_timed(&self, task: &Task) -> bool {
        matches!(task, Task::Measure { run, .. } if self.pulled.get() == Some((run.session, run.entry)))
    }

    pub fn is_timing(&self) -> bool {
        (self.task.borrow().as_ref()).is_some_and(|task| self.is_timed(task))
    }

    /// Whether its entry has left or been rejected since the task began.
    pub fn has_needless_task(&self, context: &Context) -> bool {
        let config = context.config();
        let rules = &config.rulebook.at(context.clock.now()).engine.title;
        let task = self.task.borrow();
        (task.as_ref()).is_some_and(|task| !context.state().engine.still_needs(task, rules))
    }

    pub fn claim(self: &Rc<Self>, task: &Task) -> Claim {
        self.task.replace(Some(task.clone()));
        Claim {
            track: self.clone(),
            task: task.clone(),
        }
    }

    pub fn is_tidy(&self, context: &Context) -> bool {
        let kept = self.kept.borrow();
        (kept.as_ref())
            .is_some_and(|kept| kept.is_empty() || kept.is_subset(&wanted_images(context)))
    }

    /// Removes needless images, and leftover engines, which would hold GPU memory that the model track
    /// needs too. If that fails, the next cycle tries again.
    pub async fn tidy(&self, context: &Context) -> Result<(), Cause> {
        let workdir = context.config().engine.workdir.clone();
        let tidied = (context.machine.engines).tidy(workdir, wanted_images(context));
        let kept = tidied.await.inspect_err(|error| {
            tracing::debug!("cannot tidy up after the engines: {}", error_chain(error));
        });
        self.kept.replace(kept.ok());
        Ok(())
    }
}

impl Claim {
    #[tracing::instrument(name = "engine", skip_all)]
    pub async fn do_task(self, context: &Context, snapshot: &Snapshot) -> Result<Done, Cause> {
        let Some(mut outcome) = Box::pin(self.outcome(context, snapshot)).await? else {
            return Ok(Done::Nothing);
        };
        let done = match &mut outcome {
            Outcome::Screened(entry, Err(failure))
            | Outcome::Measured(Run { entry, .. }, Err(failure)) => {
                self.take_private_part(context, *entry, failure)?
            }
            _ => Done::Nothing,
        };
        context.commit_outcome(&reax_rules::Outcome::Engine(outcome))?;
        Ok(done)
    }

    /// Takes all that may name the owner's files out of a failure, and keeps it for `review`.
    fn take_private_part(
        &self,
        context: &Context,
        entry: EntryId,
        failure: &mut Blamed,
    ) -> Result<Done, Cause> {
        let whole = failure.to_string();
        if failure.detail.take().is_some() && failure.fault != Fault::Host {
            tracing::warn!("{}", sanitize(&whole));
        }
        if failure.fault == Fault::Miner {
            return Ok(Done::Nothing);
        }
        self.track.pulled.set(None);
        self.track.kept.replace(None);
        // A parent's failure is what its child waits for.
        let session = context.state().engine.session.clone();
        let session = session.filter(|_| matches!(self.task, Task::Measure { .. }));
        let waiting = session.map_or(entry, |session| session.entry);
        let note = EngineFailure(whole.clone());
        context.commit(Private::set_note(&waiting.0.to_string(), &note))?;
        if failure.fault == Fault::Unknown {
            return Ok(Done::Nothing);
        }
        *failure = Blamed::host("");
        Ok(Done::Excused(waiting, whole))
    }

    /// `None` if it has only pulled an image.
    async fn outcome(
        &self,
        context: &Context,
        snapshot: &Snapshot,
    ) -> Result<Option<Outcome>, Cause> {
        Ok(Some(match self.task {
            Task::Advance { at } => Outcome::Advance {
                at,
                block: snapshot.block,
                block_hash: None,
            },
            Task::NameSeed => Outcome::SeedNamed(context.chain.seed_block().await?),
            Task::Seed { block } => {
                context.publish();
                let block_hash = await_block(context, block).await?.as_str().into();
                Outcome::Seeded { block, block_hash }
            }
            Task::CheckCopies { at, entry } => {
                let config = context.config();
                let min_bytes = config.rulebook.at(at).engine.title.min_shared_bytes;
                let shared = context.store().shared_files(entry, min_bytes)?;
                list_shared_files(context, entry, &shared)?;
                Outcome::CopiesChecked(entry, shared)
            }
            Task::Screen { at, entry } => {
                Outcome::Screened(entry, admit_image(context, at, entry).await?)
            }
            Task::Measure {
                at,
                ref run,
                limit_s,
            } if self.track.is_timing() => {
                // A run that is cancelled may leave its engines behind.
                let kept = self.track.kept.take();
                let measured = measure(context, at, run, limit_s).await?;
                self.track.kept.replace(kept);
                Outcome::Measured(run.clone(), measured)
            }
            Task::Measure { at, ref run, .. } => {
                if let Some(kept) = &mut *self.track.kept.borrow_mut() {
                    kept.insert(context.state().engine.entries[&run.entry].digest().clone());
                }
                if let Err(failure) = pull_image(context, at, run.entry).await? {
                    return Ok(Some(Outcome::Measured(run.clone(), Err(failure))));
                }
                self.track.pulled.set(Some((run.session, run.entry)));
                return Ok(None);
            }
        }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.track.task.take();
    }
}
