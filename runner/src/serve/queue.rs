//! Gathers the waiting requests into waves, and hands each its own outcome.

use std::panic::{self, AssertUnwindSafe};
use std::time::UNIX_EPOCH;

use reax_protocol::answer::Abort;
use tokio::sync::{mpsc, oneshot};

use super::refusal::Refusal;
use crate::error::RunError;

/// The logits of `A` to `Z`.
type Logits = Vec<f32>;
type Outcome = Result<Logits, Refusal>;

pub struct Job {
    pub tokens: Vec<u32>,
    pub deadline_unix_ms: Option<u64>,
    pub outcome: oneshot::Sender<Outcome>,
}

impl Job {
    fn is_late(&self) -> bool {
        let now_unix_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        self.deadline_unix_ms
            .is_some_and(|deadline| u128::from(deadline) < now_unix_ms)
    }

    fn finish(self, outcome: Outcome) {
        // The client may have hung up.
        self.outcome.send(outcome).ok();
    }
}

/// Waits for one job that is still wanted, and adds those behind it. It never waits for more: under
/// load they gather during the wave before, and a lone request should not pay for batching.
pub fn next_wave(
    waiting: &mut mpsc::Receiver<Job>,
    max_jobs: usize,
    full_at_tokens: usize,
) -> Option<Vec<Job>> {
    let mut wave = Vec::new();
    let mut tokens = 0;
    while wave.len() < max_jobs && tokens < full_at_tokens {
        let job = if wave.is_empty() {
            Some(waiting.blocking_recv()?)
        } else {
            waiting.try_recv().ok()
        };
        let Some(job) = job else { break };
        if job.is_late() {
            job.finish(Err(Refusal::Late));
        } else if !job.outcome.is_closed() {
            tokens += job.tokens.len();
            wave.push(job);
        }
    }
    Some(wave)
}

/// A wave that fails, as when a device runs out of memory, is tried again job by job.
pub fn compute(wave: Vec<Job>, run: &impl Fn(&[&[u32]]) -> Result<Vec<Logits>, RunError>) {
    let prompts: Vec<&[u32]> = wave.iter().map(|job| job.tokens.as_slice()).collect();
    // An error's text may depend on a prompt, so only its code is kept.
    let attempt = AssertUnwindSafe(|| run(&prompts).map_err(|cause| cause.code()));
    match panic::catch_unwind(attempt).unwrap_or(Err(Abort::Compute)) {
        Ok(logits) => wave
            .into_iter()
            .zip(logits)
            .for_each(|(job, row)| job.finish(Ok(row))),
        Err(_) if wave.len() > 1 => wave.into_iter().for_each(|job| compute(vec![job], run)),
        Err(code) => {
            eprintln!("reax-runner: a request failed: {code}");
            wave.into_iter()
                .for_each(|job| job.finish(Err(Refusal::Compute)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Job `i` has the one token `i`.
    fn queued(deadlines: &[Option<u64>]) -> (mpsc::Receiver<Job>, Vec<oneshot::Receiver<Outcome>>) {
        let (sender, waiting) = mpsc::channel(deadlines.len());
        let clients = deadlines.iter().zip(0..).map(|(&deadline_unix_ms, token)| {
            let (outcome, client) = oneshot::channel();
            sender
                .try_send(Job {
                    tokens: vec![token],
                    deadline_unix_ms,
                    outcome,
                })
                .unwrap();
            client
        });
        (waiting, clients.collect())
    }

    fn waves(mut waiting: mpsc::Receiver<Job>, jobs: usize, tokens: usize) -> Vec<Vec<u32>> {
        let waves = std::iter::from_fn(|| next_wave(&mut waiting, jobs, tokens));
        waves
            .map(|wave| wave.into_iter().flat_map(|job| job.tokens).collect())
            .collect()
    }

    #[test]
    fn a_wave_takes_all_that_waits_up_to_either_limit() {
        let with = |jobs, tokens| {
            let (waiting, _clients) = queued(&[None; 3]);
            waves(waiting, jobs, tokens)
        };
        assert_eq!(with(9, 9), [[0, 1, 2]]);
        assert_eq!(with(1, 9), [[0], [1], [2]]);
        assert_eq!(with(9, 2), [&[0, 1][..], &[2]]);
    }

    #[test]
    fn late_and_abandoned_jobs_are_left_out() {
        let (waiting, mut clients) = queued(&[Some(1), None, Some(u64::MAX), None]);
        clients[1].close();
        assert_eq!(waves(waiting, 2, 9), [[2, 3]]);
        assert_eq!(clients[0].try_recv(), Ok(Err(Refusal::Late)));
    }

    #[test]
    fn a_job_that_fails_or_panics_does_so_alone() {
        let (mut waiting, mut clients) = queued(&[None; 3]);
        compute(
            next_wave(&mut waiting, 9, 9).unwrap(),
            &|prompts| match prompts {
                [[0]] => panic!(),
                [[1]] => Ok(vec![vec![0.5]]),
                _ => Err(RunError::BadInput),
            },
        );
        let outcomes: Vec<_> = clients
            .iter_mut()
            .map(|client| client.try_recv().unwrap())
            .collect();
        assert_eq!(
            outcomes,
            [Err(Refusal::Compute), Ok(vec![0.5]), Err(Refusal::Compute)]
        );
    }
}
