//! What the rules allow an engine task: the active track, and a time limit.

use std::time::Duration;

use jiff::Timestamp;
use reax_rules::Blamed;
use reax_rules::engine::{EngineRules, Track};

use crate::scheduler::blocked::EngineTaskError;

pub fn active_track(
    rulebook: &reax_rules::Rulebook,
    at: Timestamp,
) -> Result<(EngineRules, Track), EngineTaskError> {
    let rules = &rulebook.at(at).engine;
    let track = rules.live_track().ok_or(EngineTaskError::Missing)?;
    Ok((rules.clone(), track.clone()))
}

/// Holds a task to the time that the scheduler has planned for it. Each of its steps has a shorter
/// limit of its own, which also says whose fault a timeout is.
pub async fn within<T>(
    limit_s: u32,
    work: impl Future<Output = Result<T, Blamed>>,
) -> Result<T, Blamed> {
    let ended = tokio::time::timeout(Duration::from_secs(limit_s.into()), work).await;
    ended.unwrap_or_else(|_| Err(Blamed::unknown(format!("it took over {limit_s} s"))))
}
