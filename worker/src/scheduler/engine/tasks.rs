//! The engine track in the worker's cycle.

use std::time::Duration;

use jiff::Timestamp;
use reax_rules::engine::title::{EntryId, Failure, Outcome, Screened, Task};
use reax_rules::engine::{EngineRules, Track};

use crate::chain::Snapshot;
use crate::jobs::engine::image::{Candidate, FetchDepth};
use crate::jobs::engine::{Stop, fetch, sweep};
use crate::scheduler::cycle::{Cause, Worker};

/// A preview may hold the work folder for much longer.
const TIDY_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum EngineTaskError {
    #[error("host fault: {0}")]
    Void(String),
    #[error("the rules ask for work on an entry, a session or a track that is not there")]
    Missing,
}

#[derive(Default)]
pub struct EngineTrack {
    /// The image whose models are being measured, so that it is pulled once for all of them.
    pub pulled: Option<(EntryId, Candidate)>,
    /// Whether no container can be left from before a restart or a host fault.
    pub is_tidy: bool,
}

impl Worker {
    pub async fn do_engine_task(&mut self, task: &Task, snapshot: &Snapshot) -> Result<(), Cause> {
        let mut void = None;
        let mut blame = |stop| match stop {
            Stop::Invalid(why) => Failure::Invalid(why),
            Stop::NotOwner(why) => Failure::NotOwner(why),
            Stop::Inconclusive(why) => Failure::Unknown(why),
            // Its words may name the owner's files, so they stay out of the events.
            Stop::Void(why) => {
                void = Some(EngineTaskError::Void(why));
                Failure::Host
            }
        };
        let outcome = match *task {
            Task::Advance { at } => {
                let (block, block_hash) = (snapshot.block, snapshot.block_hash.as_str().into());
                Outcome::Advance {
                    at,
                    block,
                    block_hash,
                }
            }
            Task::Trace { at, entry } => {
                let min_bytes = self.config.rulebook.at(at).engine.title.min_shared_bytes;
                let shared = self.store.shared_files(entry, min_bytes)?;
                self.list_shared_files(entry, &shared)?;
                Outcome::Traced(entry, shared)
            }
            Task::Screen { at, entry, limit_s } => Outcome::Screened(
                entry,
                self.screen(at, entry, limit_s).await?.map_err(&mut blame),
            ),
            Task::Measure {
                at,
                ref run,
                limit_s,
            } => {
                let measured = self.measure(at, run, limit_s).await?;
                Outcome::Measured(run.clone(), measured.map_err(&mut blame))
            }
        };
        self.engines.is_tidy &= void.is_none();
        self.settle(&reax_rules::Outcome::Engine(outcome))?;
        self.release_image();
        void.map_or(Ok(()), |void| Err(void.into()))
    }

    pub async fn screen(
        &mut self,
        at: Timestamp,
        id: EntryId,
        limit_s: u32,
    ) -> Result<Result<Screened, Stop>, Cause> {
        let (rules, track) = live(&self.config.rulebook, at)?;
        let entry = self
            .state
            .engine
            .entries
            .get(&id)
            .ok_or(EngineTaskError::Missing)?;
        let host = self.config.engine_host(track);
        let screening = fetch(
            &host,
            rules,
            track,
            &entry.commitment,
            FetchDepth::Screened,
            None,
        );
        let Candidate {
            declared,
            notes,
            files,
            parents,
            ownership,
            ..
        } = match within(limit_s, screening).await {
            Ok(candidate) => candidate,
            Err(stop) => return Ok(Err(stop)),
        };
        self.store.save_engine_files(id, &files)?;
        Ok(Ok(Screened {
            declared,
            notes,
            parents,
            ownership,
        }))
    }

    /// An engine that was left would keep the GPU's memory from the other track too.
    pub async fn tidy_engines(&mut self) {
        if !self.engines.is_tidy {
            let swept = tokio::time::timeout(TIDY_LIMIT, sweep(&self.config.engine.workdir)).await;
            self.engines.is_tidy = matches!(swept, Ok(Ok(())));
        }
    }

    /// Removes the pulled image once no session needs it.
    pub fn release_image(&mut self) {
        let measured = self
            .state
            .engine
            .session
            .as_ref()
            .map(|session| session.subject());
        self.engines
            .pulled
            .take_if(|(entry, _)| Some(*entry) != measured);
    }
}

pub fn live(
    rulebook: &reax_rules::Rulebook,
    at: Timestamp,
) -> Result<(&EngineRules, &Track), EngineTaskError> {
    let rules = &rulebook.at(at).engine;
    Ok((rules, rules.live_track().ok_or(EngineTaskError::Missing)?))
}

/// Holds a task to the time that the scheduler has planned for it. Each of its steps has a shorter
/// limit of its own, and an owner for that failure.
pub async fn within<T>(
    limit_s: u32,
    work: impl Future<Output = Result<T, Stop>>,
) -> Result<T, Stop> {
    let ended = tokio::time::timeout(Duration::from_secs(limit_s.into()), work).await;
    ended.unwrap_or_else(|_| Err(Stop::Inconclusive(format!("it took over {limit_s} s"))))
}
