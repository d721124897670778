//! When a node may get its next request.

use std::sync::Arc;
use std::time::Duration;

use reax_jobs::rate_limit::{Pause, RateLimited};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::endpoint::Endpoint;
use super::settings::ChainSettings;

/// Public gateways allow about one request a second.
const GATEWAY_GAP_MS: u32 = 1100;
/// A node that asks for a longer wait is left out until that is over.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Clones share their turns.
#[derive(Clone)]
pub struct Pace {
    gap: Duration,
    next_turn: Arc<Mutex<Instant>>,
    pause: Pause,
}

impl Pace {
    pub fn of(endpoint: &Endpoint, settings: &ChainSettings) -> Self {
        let usual_ms = endpoint.is_public_gateway().then_some(GATEWAY_GAP_MS);
        let gap_ms = settings.request_gap_ms.or(usual_ms).unwrap_or(0);
        Self {
            gap: Duration::from_millis(gap_ms.into()),
            next_turn: Arc::new(Mutex::new(Instant::now())),
            pause: Pause::default(),
        }
    }

    /// Waits until one request may go.
    pub async fn turn(&self) -> Result<(), RateLimited> {
        let mut next_turn = self.next_turn.lock().await;
        if *next_turn > Instant::now() {
            tokio::time::sleep_until(*next_turn).await;
        }
        self.pause.wait(LONGEST_WAIT).await?;
        *next_turn = Instant::now() + self.gap;
        Ok(())
    }

    /// Notes a wait that the node has asked for.
    pub fn pause_for(&self, wait: Duration) -> RateLimited {
        self.pause.extend(wait);
        RateLimited(self.pause.left())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_gateways_are_paced_unless_the_config_says_otherwise() {
        let gap_ms = |url: &str, request_gap_ms| {
            let settings = ChainSettings {
                request_gap_ms,
                ..ChainSettings::default()
            };
            let pace = Pace::of(&url.to_owned().try_into().unwrap(), &settings);
            pace.gap.as_millis()
        };
        let finney = "wss://entrypoint-finney.opentensor.ai:443";
        assert_eq!([gap_ms(finney, None), gap_ms(finney, Some(0))], [1100, 0]);
        let own = "ws://127.0.0.1:9944";
        assert_eq!([gap_ms(own, None), gap_ms(own, Some(50))], [0, 50]);
    }
}
