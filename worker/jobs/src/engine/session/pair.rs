//! The two engines of a session, of which only the one that is being asked ever runs.

use std::future::pending;
use std::time::Duration;

use reax_protocol::engine::Decision;
use reax_rules::engine::Params;
use tokio::time::{Instant, sleep, sleep_until};

use super::setup::Setup;
use crate::engine::client::Batch;
use crate::engine::error::EngineError;
use crate::engine::gpu::{GpuError, Reading};
use crate::engine::job::Mode;
use crate::engine::launch::{Engine, Launch};

/// NVML averages use over as much as a second, so it trails the work.
const REST_WAIT: Duration = Duration::from_secs(5);
/// A candidate that is slow to exit must not pass for a failed pause, which would be a free retry.
const TEARDOWN_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Reference,
    Candidate,
}

/// Why a session cannot go on, before anyone is blamed.
pub enum SessionError {
    /// With the run that it failed in, if any.
    Engine(Side, EngineError, Option<Box<FailedRun>>),
    OverBudget,
    /// The reference ran under load at this share of its speed alone.
    Slowed(f64),
    /// The reference answered single requests at this share of its speed alone.
    Delayed(f64),
    /// The reference differs from itself.
    Unsteady(String),
    /// The candidate is outside a gate.
    Gate(String),
}

pub struct FailedRun {
    pub items: Vec<Decision>,
    pub concurrency: usize,
    /// The index of the item whose request failed first, if one did.
    pub failed: Option<usize>,
}

impl From<GpuError> for SessionError {
    fn from(error: GpuError) -> Self {
        Self::Engine(Side::Reference, EngineError::Host(error.to_string()), None)
    }
}

pub struct EnginePair<'a> {
    setup: &'a Setup<'a>,
    engines: [Option<Engine>; 2],
    pub deadline: Instant,
}

impl<'a> EnginePair<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Self {
        let budget = Duration::from_secs_f64(setup.model.params.eval_budget_s);
        Self {
            setup,
            engines: [None, None],
            deadline: Instant::now() + budget,
        }
    }

    /// Leaves it ready and paused.
    pub async fn start(&mut self, side: Side, log_name: &str) -> Result<(), SessionError> {
        let Setup {
            host,
            model,
            snapshot,
            name,
            ..
        } = self.setup;
        let launch = Launch {
            image: if side == Side::Reference {
                self.setup.reference
            } else {
                self.setup.candidate
            },
            label: format!("{name}-{}-{log_name}", model.name),
            model_id: model.id.as_deref(),
            snapshot,
            pins: &host.pins,
            gpu: host.gpu.as_ref(),
            hard_quota: self.setup.mode == Mode::Official,
        };
        tracing::info!("{}: starting the {log_name}", model.name);
        let blame = |failure| SessionError::Engine(side, failure, None);
        // A start can take minutes, and an engine frozen for that long may give itself up.
        if side == Side::Candidate {
            self.set_paused(Side::Reference, false).await?;
        }
        let engine = host
            .launcher
            .start(&launch, &host.workdir)
            .await
            .map_err(blame)?;
        self.engines[side as usize] = Some(engine);
        self.watched(async {
            self.engine(side)?
                .ready(self.params())
                .await
                .map_err(blame)?;
            if side == Side::Candidate {
                self.set_paused(Side::Reference, true).await?;
            }
            self.rest(side).await
        })
        .await
    }

    /// Every run has the same surroundings: resume, ask, pause, wait. So no order favours a side.
    pub async fn run(
        &self,
        side: Side,
        items: &[Decision],
        concurrency: usize,
    ) -> Result<Batch, SessionError> {
        self.watched(async {
            self.set_paused(side, false).await?;
            let batch = self
                .engine(side)?
                .ask(items, concurrency, self.params())
                .await;
            let batch = batch.map_err(|(failed, failure)| {
                let run = FailedRun {
                    items: items.to_vec(),
                    concurrency,
                    failed,
                };
                SessionError::Engine(side, failure, Some(Box::new(run)))
            })?;
            self.rest(side).await?;
            Ok(batch)
        })
        .await
    }

    pub fn seal_logs(&self) {
        self.engines.iter().flatten().for_each(Engine::seal_log);
    }

    async fn set_paused(&self, side: Side, paused: bool) -> Result<(), SessionError> {
        let exit_timeout = if side == Side::Candidate {
            TEARDOWN_WAIT
        } else {
            Duration::ZERO
        };
        let done = self.engine(side)?.set_paused(paused, exit_timeout).await;
        done.map_err(|failure| SessionError::Engine(side, failure, None))
    }

    async fn rest(&self, side: Side) -> Result<(), SessionError> {
        self.set_paused(side, true).await?;
        sleep(Duration::from_secs_f64(self.params().settle_s)).await;
        let Some(gpu) = self
            .setup
            .host
            .gpu
            .as_ref()
            .filter(|_| self.setup.host.gpu_is_ours)
        else {
            return Ok(());
        };
        let rests = gpu
            .wait_until(REST_WAIT, Reading::is_resting)
            .await?
            .is_resting();
        if rests {
            Ok(())
        } else {
            Err(SessionError::Engine(
                side,
                EngineError::BusyWhilePaused,
                None,
            ))
        }
    }

    /// Ends the work early if the budget is spent or the GPU is lost.
    async fn watched<T>(
        &self,
        work: impl Future<Output = Result<T, SessionError>>,
    ) -> Result<T, SessionError> {
        let lost = async {
            match &self.setup.host.gpu {
                Some(gpu) => gpu.lost().await,
                None => pending().await,
            }
        };
        tokio::select! {
            done = work => done,
            () = sleep_until(self.deadline) => Err(SessionError::OverBudget),
            error = lost => Err(error.into()),
        }
    }

    fn engine(&self, side: Side) -> Result<&Engine, SessionError> {
        let absent = || {
            SessionError::Engine(
                side,
                EngineError::Host("an engine was not started".into()),
                None,
            )
        };
        self.engines[side as usize].as_ref().ok_or_else(absent)
    }

    fn params(&self) -> &'a Params {
        &self.setup.model.params
    }
}
