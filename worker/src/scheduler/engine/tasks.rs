//! The engine track's tasks, and what is kept between them.

use std::time::Duration;

use reax_jobs::engine::image::Candidate;
use reax_jobs::engine::sweep;
use reax_rules::engine::{EntryId, Outcome, Task};
use reax_rules::{Blamed, Fault, State};

use super::admit::admit_image;
use super::measure::measure;
use super::shared_files::list_shared_files;
use crate::chain::Snapshot;
use crate::config::Config;
use crate::scheduler::blocked::{Cause, EngineTaskError};
use crate::scheduler::context::Context;

/// A preview may hold the work folder for much longer.
const TIDY_LIMIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct EngineTrack {
    /// The image whose models are being measured, so that it is pulled once for all of them.
    pulled: Option<(EntryId, Candidate)>,
    /// Whether no container can be left from before a restart or a host fault.
    is_tidy: bool,
}

impl EngineTrack {
    #[tracing::instrument(name = "engine", skip_all)]
    pub async fn do_task(
        &mut self,
        context: &mut Context,
        task: &Task,
        snapshot: &Snapshot,
    ) -> Result<(), Cause> {
        let mut host_failure = None;
        let mut blame = |blamed: Blamed| match blamed.fault {
            Fault::Miner | Fault::Unknown => blamed,
            // The reason may name the owner's files, so it stays out of the public outcome.
            Fault::Host => {
                host_failure = Some(EngineTaskError::HostFailed(blamed.reason));
                Blamed::host("")
            }
        };
        let outcome = match *task {
            Task::Advance { at } => Outcome::Advance {
                at,
                block: snapshot.block,
                block_hash: snapshot.block_hash.as_str().into(),
            },
            Task::CheckCopies { at, entry } => {
                let min_bytes = context.config.rulebook.at(at).engine.title.min_shared_bytes;
                let shared = context.store().shared_files(entry, min_bytes)?;
                list_shared_files(context, entry, &shared)?;
                Outcome::CopiesChecked(entry, shared)
            }
            Task::Screen { at, entry, limit_s } => {
                let screened = admit_image(context, at, entry, limit_s).await?;
                Outcome::Screened(entry, screened.map_err(&mut blame))
            }
            Task::Measure {
                at,
                ref run,
                limit_s,
            } => {
                let measured = measure(context, &mut self.pulled, at, run, limit_s).await?;
                Outcome::Measured(run.clone(), measured.map_err(&mut blame))
            }
        };
        self.is_tidy &= host_failure.is_none();
        context.commit_outcome(&reax_rules::Outcome::Engine(outcome))?;
        self.release_image(context.state());
        host_failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Removes leftover engines, which would hold GPU memory that the model track needs too.
    pub async fn tidy(&mut self, config: &Config) {
        if !self.is_tidy {
            let swept = tokio::time::timeout(TIDY_LIMIT, sweep(&config.engine.workdir)).await;
            self.is_tidy = matches!(swept, Ok(Ok(())));
        }
    }

    /// Removes the pulled image once no session needs it.
    pub fn release_image(&mut self, state: &State) {
        let measured = state
            .engine
            .session
            .as_ref()
            .map(|session| session.subject());
        self.pulled.take_if(|(entry, _)| Some(*entry) != measured);
    }
}
