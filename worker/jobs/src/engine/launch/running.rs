//! A running engine: asking it, pausing it, and stopping it when it is dropped.

use std::time::Duration;

use reax_protocol::engine::{Decision, Question};
use reax_rules::engine::Params;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::log::Log;
use super::watchers::Failures;
use super::workdir::{RunFolder, SOCKET_FILE};
use super::{container, process};
use crate::engine::client::{Batch, Client};
use crate::engine::error::EngineError;

const READY_POLL: Duration = Duration::from_millis(100);

const HEALTH_TIMEOUT_S: f64 = 5.0;

/// From the first healthy reply to the first answer.
const FIRST_ANSWER_LIMIT: Duration = Duration::from_secs(120);

/// An exit shows as another failure first; its code says more.
const EXIT_WAIT: Duration = Duration::from_secs(3);

/// The socket closes before a GPU has taken its memory back.
const EXIT_WAIT_AFTER_SOCKET: Duration = Duration::from_secs(20);

/// Dropping it stops the engine and removes its socket folder, in that order.
pub struct Engine {
    pub(super) watchers: JoinSet<()>,
    pub(super) handle: EngineHandle,
    pub(super) folder: RunFolder,
    pub(super) log: Log,
    pub(super) failures: Failures,
}

pub enum EngineHandle {
    Container(container::Running),
    Process(process::Running),
}

impl Engine {
    /// Waits for a healthy reply and then for one answer.
    pub async fn ready(&self, params: &Params) -> Result<(), EngineError> {
        let question = Question::Noul {
            instructions: "Is water wet?".into(),
            criteria: None,
        };
        let first = [Decision {
            state: "A check of readiness.".into(),
            question,
            image: None,
        }];
        let start = Instant::now();
        let limit = Duration::from_secs_f64(params.start_timeout_s);
        let mut deadline = start + limit;
        let mut last = EngineError::NoSocket;
        loop {
            let until = deadline;
            let mut healthy = None;
            let attempt = async {
                self.client(HEALTH_TIMEOUT_S)?.health().await?;
                healthy = Some(Instant::now());
                let client = self.client(FIRST_ANSWER_LIMIT.as_secs_f64())?;
                client.ask(&first, 1).await.map_err(|(_, failure)| failure)
            };
            tokio::select! {
                failure = self.failed() => return Err(failure),
                () = tokio::time::sleep_until(until) => {
                    let seconds = (until - start).as_secs_f64().round();
                    return Err(EngineError::NotReady { seconds, last: last.into() });
                }
                attempt = attempt => match attempt {
                    Ok(_) => return Ok(()),
                    Err(failure) if failure.outlasts_a_start() => return Err(failure),
                    Err(failure) => last = failure,
                },
            }
            deadline = healthy.map_or(deadline, |since| deadline.min(since + FIRST_ANSWER_LIMIT));
            sleep(READY_POLL).await;
        }
    }

    /// A failure comes with the index of its item, if it has one.
    pub async fn ask(
        &self,
        items: &[Decision],
        concurrency: usize,
        params: &Params,
    ) -> Result<Batch, (Option<usize>, EngineError)> {
        let client = || {
            self.client(params.request_timeout_s)
                .map_err(|failure| (None, failure))
        };
        let asked = async {
            client()?
                .ask(items, concurrency)
                .await
                .map_err(|(index, failure)| (Some(index), failure))
        };
        let result = tokio::select! {
            biased;
            failure = self.failed() => return Err((None, failure)),
            result = asked => result,
        };
        match result {
            Err((
                item,
                failure @ (EngineError::Broken | EngineError::Refused(_) | EngineError::NoSocket),
            )) => Err((item, self.explain(failure, EXIT_WAIT_AFTER_SOCKET).await)),
            // The socket is checked after a run too, so that no swap goes unseen.
            result => result.and_then(|batch| client().map(|_| batch)),
        }
    }

    /// If that fails, waits for `exit_timeout` to see whether it is because the engine is exiting.
    pub async fn set_paused(
        &self,
        paused: bool,
        exit_timeout: Duration,
    ) -> Result<(), EngineError> {
        let done = match &self.handle {
            EngineHandle::Container(container) => container.set_paused(paused).await,
            EngineHandle::Process(process) => process.set_paused(paused),
        };
        match done {
            Ok(()) => Ok(()),
            Err(failure) => Err(self.explain(failure, exit_timeout.max(EXIT_WAIT)).await),
        }
    }

    /// Ends when the engine stops or overfills its folder.
    pub async fn failed(&self) -> EngineError {
        self.failures.first().await
    }

    /// Whether it is known that someone else has stopped or paused it.
    pub async fn is_disturbed(&self) -> bool {
        match &self.handle {
            EngineHandle::Container(container) => container.is_disturbed().await,
            EngineHandle::Process(_) => false,
        }
    }

    pub async fn last_log_lines(&self) -> Vec<String> {
        self.log.last_lines().await
    }

    /// From now on, what it prints is dropped.
    pub fn seal_log(&self) {
        self.log.seal();
    }

    async fn explain(&self, symptom: EngineError, exit_timeout: Duration) -> EngineError {
        timeout(exit_timeout, self.failed())
            .await
            .unwrap_or(symptom)
    }

    fn client(&self, timeout_s: f64) -> Result<Client<'_>, EngineError> {
        Client::open(
            &self.folder.path().join(SOCKET_FILE),
            &self.folder.token,
            timeout_s,
        )
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.watchers.abort_all();
    }
}
