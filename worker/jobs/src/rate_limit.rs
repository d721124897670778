//! How long an outside service asks to be left alone.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio::time::Instant;

/// So that one wrong reply cannot stop the worker for days.
const MAX_PAUSE: Duration = Duration::from_secs(3600);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// The longest wait that `Retry-After`, or a used-up quota in `RateLimit`, asks for.
pub fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let texts = |name: &str| {
        let values = headers.get_all(name).into_iter();
        values.filter_map(|value| value.to_str().ok())
    };
    let quotas = texts("ratelimit").flat_map(|text| text.split(','));
    let retries = texts(RETRY_AFTER.as_str()).filter_map(retry_after);
    retries.chain(quotas.filter_map(reset_if_used_up)).max()
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = DateTimeParser::new().parse_timestamp(text).ok()?;
    date.duration_since(Timestamp::now()).try_into().ok()
}

/// In `"api";r=0;t=120`, `r` is the requests that remain and `t` the seconds until there are more.
fn reset_if_used_up(quota: &str) -> Option<Duration> {
    let number = |key: &str| {
        let mut parameters = quota.split(';');
        parameters.find_map(|parameter| parameter.trim().strip_prefix(key)?.parse::<u64>().ok())
    };
    (number("r=")? == 0).then_some(Duration::from_secs(number("t=")?))
}

/// The wait after this many failures in a row, where the service names none.
pub fn backoff(failures: u32) -> Duration {
    FIRST_BACKOFF * 2_u32.saturating_pow(failures.saturating_sub(1))
}

/// The time before which a service gets no request. Clones share it.
#[derive(Clone, Default)]
pub struct Pause(Arc<Mutex<Option<Instant>>>);

/// A pause is too long to wait for.
#[derive(Debug, thiserror::Error)]
#[error("it limits the rate of our requests; the next may go in {} s", .0.as_secs_f64().ceil())]
pub struct RateLimited(pub Duration);

impl Pause {
    fn end(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes it last at least this long from now.
    pub fn extend(&self, wait: Duration) {
        let mut end = self.end();
        *end = (*end).max(Some(Instant::now() + wait.min(MAX_PAUSE)));
    }

    pub fn left(&self) -> Duration {
        let end = *self.end();
        end.map_or(Duration::ZERO, |end| end.duration_since(Instant::now()))
    }

    pub fn has_held_since(&self, start: Instant) -> bool {
        self.end().is_some_and(|end| end > start)
    }

    /// Waits for its end, unless that is over `longest` away.
    pub async fn wait(&self, longest: Duration) -> Result<(), RateLimited> {
        let start = Instant::now();
        loop {
            // Another request may extend it meanwhile.
            match self.left() {
                Duration::ZERO => return Ok(()),
                left if start.elapsed() + left > longest => return Err(RateLimited(left)),
                left => tokio::time::sleep(left).await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(headers: &[(&'static str, &str)]) -> Option<u64> {
        let parsed = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        asked_wait(&parsed.collect()).map(|wait| wait.as_secs())
    }

    #[test]
    fn only_a_used_up_quota_asks_for_a_wait_and_the_longest_wait_counts() {
        let used_up = ("ratelimit", r#""pages";r=9;t=300, "api";r=0;t=120"#);
        assert_eq!(seconds(&[used_up]), Some(120));
        assert_eq!(seconds(&[used_up, ("retry-after", "200")]), Some(200));
        assert_eq!(seconds(&[("ratelimit", r#""api";r=1;t=120"#)]), None);
        assert_eq!(seconds(&[("retry-after", "-1")]), None);
    }

    #[test]
    fn a_date_asks_for_a_wait_until_it_has_passed() {
        assert!(seconds(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]).is_some());
        assert!(seconds(&[("retry-after", "Sat, 01 Jan 2000 00:00:00 GMT")]).is_none());
    }

    #[test]
    fn a_pause_is_never_shortened_and_ends_within_an_hour() {
        let pause = Pause::default();
        pause.extend(Duration::MAX);
        pause.extend(Duration::ZERO);
        assert!((MAX_PAUSE / 2..=MAX_PAUSE).contains(&pause.left()));
    }
}
