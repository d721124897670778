//! The two engines of a session, of which only the one that is being asked ever runs.

use std::cell::Cell;
use std::future::pending;
use std::slice;
use std::time::Duration;

use reax_protocol::engine::Decision;
use reax_rules::engine::Params;
use tokio::time::{Instant, sleep};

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
    /// This engine has had all its time.
    OverBudget(Side),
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
    /// The time that each engine has left. Neither pays for the other's.
    time_left: [Cell<Duration>; 2],
}

impl<'a> EnginePair<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Self {
        let budget = Duration::from_secs_f64(setup.model.params.eval_budget_s);
        Self {
            setup,
            engines: [None, None],
            time_left: [budget.into(), budget.into()],
        }
    }

    pub fn time_left(&self) -> [Duration; 2] {
        self.time_left.each_ref().map(Cell::get)
    }

    pub fn set_time_left(&mut self, time_left: [Duration; 2]) {
        self.time_left = time_left.map(Cell::new);
    }

    /// Whether someone else has stopped or paused an engine.
    pub async fn is_disturbed(&self) -> bool {
        for engine in self.engines.iter().flatten() {
            if engine.is_disturbed().await {
                return true;
            }
        }
        false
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
            start_limit: Duration::from_secs_f64(self.params().start_timeout_s),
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
        // The reference's start has only its own limit, since no miner has a hand in it.
        let time_left = self.time_left();
        if side == Side::Reference {
            self.time_left[side as usize].set(Duration::MAX);
        }
        let ready = self.watched(side, async {
            self.engine(side)?
                .ready(self.params())
                .await
                .map_err(blame)?;
            if side == Side::Candidate {
                self.set_paused(Side::Reference, true).await?;
            }
            self.rest(side).await
        });
        if let Err(error) = ready.await {
            self.show_log(side, &error, log_name).await;
            return Err(error);
        }
        if side == Side::Reference {
            self.set_time_left(time_left);
        }
        Ok(())
    }

    /// Every run has the same surroundings: resume, ask, pause, wait. So no order favours a side.
    pub async fn run(
        &self,
        side: Side,
        items: &[Decision],
        concurrency: usize,
    ) -> Result<Batch, SessionError> {
        self.watched(side, async {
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

    /// Asks the reference the items one by one, and gives the places of those that it refuses. It ends
    /// early once the reference fails at `sound` too, or has had all its time.
    pub async fn refusals(&self, items: &[Decision], sound: &Decision) -> Vec<usize> {
        let mut refused = Vec::new();
        let asking = self.watched(Side::Reference, async {
            self.set_paused(Side::Reference, false).await?;
            let engine = self.engine(Side::Reference)?;
            let ask = async |item| {
                let answered = engine.ask(slice::from_ref(item), 1, self.params()).await;
                answered.map_err(|(_, failure)| failure)
            };
            for (place, item) in items.iter().enumerate() {
                match ask(item).await {
                    Ok(_) => continue,
                    Err(EngineError::Host(_)) => break,
                    Err(_) => refused.push(place),
                }
                if ask(sound).await.is_err() {
                    break;
                }
            }
            Ok(())
        });
        asking.await.ok();
        refused
    }

    pub fn seal_logs(&self) {
        self.engines.iter().flatten().for_each(Engine::seal_log);
    }

    /// Only a preview shows an engine's own text.
    async fn show_log(&self, side: Side, error: &SessionError, log_name: &str) {
        let is_of_other = matches!(error, SessionError::Engine(failed, ..) if *failed != side);
        if let (Mode::Preview, false, Ok(engine)) =
            (self.setup.mode, is_of_other, self.engine(side))
        {
            for line in engine.last_log_lines().await {
                tracing::warn!("the {log_name} printed: {line}");
            }
        }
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

    /// Ends the work early if this side's time is up or the GPU is lost.
    async fn watched<T>(
        &self,
        side: Side,
        work: impl Future<Output = Result<T, SessionError>>,
    ) -> Result<T, SessionError> {
        let lost = async {
            match &self.setup.host.gpu {
                Some(gpu) => gpu.lost().await,
                None => pending().await,
            }
        };
        let time_left = &self.time_left[side as usize];
        let start = Instant::now();
        let done = tokio::select! {
            done = work => done,
            () = sleep(time_left.get()) => Err(SessionError::OverBudget(side)),
            error = lost => Err(error.into()),
        };
        time_left.set(time_left.get().saturating_sub(start.elapsed()));
        done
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
