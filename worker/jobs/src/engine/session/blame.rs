//! The one place that decides whose fault a session's failure is.

use std::time::Duration;

use reax_rules::Blamed;

use super::pair::{SessionError, Side};
use super::setup::Setup;
use super::solo::{self, Baseline};
use super::steps::HOLDOUT;
use crate::engine::error::EngineError;
use crate::engine::gpu::Reading;
use crate::engine::job::Mode;

const REST_WAIT: Duration = Duration::from_secs(10);

/// How far a session had come. Its engines have been removed.
pub struct Progress {
    pub step: &'static str,
    /// `None` before the candidate was started.
    pub baseline: Option<Baseline>,
    pub timing_began: bool,
}

pub async fn blame(setup: &Setup<'_>, progress: &Progress, error: SessionError) -> Blamed {
    // Not even the kind of failure may tell anything of a private item.
    let private = progress.step == HOLDOUT && setup.mode == Mode::Official;
    let safe_message = |error: &SessionError| match error {
        SessionError::Engine(_, EngineError::Host(_), _) => message(error, setup),
        SessionError::Engine(Side::Reference, ..) if private => "the reference failed".into(),
        _ if private => "failed".into(),
        _ => message(error, setup),
    };
    let what = format!("{}: {}", progress.step, safe_message(&error));
    let detail = match &error {
        SessionError::Engine(_, failure, _) => failure.detail(),
        _ => None,
    };
    let Some(baseline) = progress.baseline else {
        return Blamed::host(what).with_detail(detail);
    };
    if let Err(host_fault) = setup.host.check().await {
        return host_fault;
    }
    let control = async |failed| {
        let alone = solo::control(setup, failed).await;
        alone.map_err(|again| {
            Blamed::host(format!("{what}; and alone too: {}", safe_message(&again)))
        })
    };
    let drift = setup.model.params.reference_drift;
    let drifted = |too: bool| match too {
        true => Blamed::host(format!("{what}, and it is slow without the candidate too")),
        false => Blamed::unknown(format!("{what}, but not once the candidate was gone")),
    };
    let decided = match error {
        SessionError::Engine(_, EngineError::Host(_), _)
        | SessionError::Engine(Side::Reference, EngineError::Stuck(..), _)
        | SessionError::Unsteady(_) => Ok(Blamed::host(what.clone())),
        SessionError::Engine(Side::Reference, _, run) => control(run).await.map(|_| drifted(false)),
        // Its speed beside the candidate has a check of its own.
        SessionError::OverBudget(Side::Reference) => Ok(Blamed::host(what.clone())),
        SessionError::Slowed(_) => control(None)
            .await
            .map(|alone| drifted(baseline.is_slowed(alone.rate, drift))),
        SessionError::Delayed(_) => control(None)
            .await
            .map(|alone| drifted(baseline.is_delayed(alone.latency_s, drift))),
        SessionError::Engine(
            Side::Candidate,
            EngineError::NotStarted(_) | EngineError::Stuck(..),
            _,
        ) => control(None).await.map(|_| Blamed::unknown(what.clone())),
        // At the holdout, another try would be another sample of its items.
        SessionError::Engine(Side::Candidate, failure, _)
            if failure.is_by_signal() && progress.step != HOLDOUT =>
        {
            Ok(Blamed::unknown(what.clone()))
        }
        SessionError::OverBudget(_) if !progress.timing_began => Ok(Blamed::unknown(what.clone())),
        SessionError::Engine(Side::Candidate, EngineError::BusyWhilePaused, _)
            if !gpu_rests(setup).await =>
        {
            Ok(Blamed::host("something else uses the GPU"))
        }
        SessionError::Engine(Side::Candidate, ..)
        | SessionError::Gate(_)
        | SessionError::OverBudget(_) => {
            Ok(Blamed::miner(format!("{what}{}", advice(progress.step))))
        }
    };
    let blamed = decided.unwrap_or_else(|host_fault| host_fault);
    blamed.with_detail(detail)
}

pub fn message(error: &SessionError, setup: &Setup) -> String {
    match error {
        SessionError::Engine(_, EngineError::Host(cause), _) => cause.clone(),
        SessionError::Engine(side, failure, _) => {
            let who = name(*side);
            match setup.mode {
                // It is published, and an engine may have seen the holdout in an earlier session.
                Mode::Official => format!("the {who} failed: {}", failure.scrubbed()),
                Mode::Preview => format!("the {who} failed: {failure}"),
            }
        }
        SessionError::OverBudget(side) => {
            format!(
                "the {}'s budget of {} s is spent",
                name(*side),
                setup.model.params.eval_budget_s
            )
        }
        SessionError::Slowed(share) | SessionError::Delayed(share) => {
            format!(
                "the reference ran at {:.0} % of its speed alone",
                share * 100.0
            )
        }
        SessionError::Unsteady(breach) => format!("the reference differs from itself: {breach}"),
        SessionError::Gate(breach) => breach.clone(),
    }
}

fn name(side: Side) -> &'static str {
    match side {
        Side::Reference => "reference",
        Side::Candidate => "candidate",
    }
}

fn advice(step: &str) -> &'static str {
    match step {
        "start" => ". Engines run as user 10002, with no network and a read-only root",
        "anti-cache probes" => {
            ". Each answer must follow from the whole request: state, question and picture"
        }
        "determinism" => ". An item must get the same answer alone as under load",
        HOLDOUT => {
            ". Items up to the contract's limits must be answered in full, as the reference does"
        }
        _ => "",
    }
}

async fn gpu_rests(setup: &Setup<'_>) -> bool {
    let Some(gpu) = &setup.host.gpu else {
        return true;
    };
    gpu.wait_until(REST_WAIT, Reading::is_resting)
        .await
        .is_ok_and(|reading| reading.is_resting())
}
