//! By when the owner must decide: some hours, counted only inside the daily review window.

use jiff::civil::{Time, time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use crate::common::SettingError;

const MAX_DAYS: usize = 3660;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewRules {
    pub within_s: u32,
    pub opens: Time,
    pub closes: Time,
    /// As a POSIX `TZ` rule, which needs no database of zones.
    pub time_zone: String,
}

impl Default for ReviewRules {
    fn default() -> Self {
        Self {
            within_s: 6 * 3600,
            opens: time(10, 0, 0, 0),
            closes: time(22, 0, 0, 0),
            time_zone: "CET-1CEST,M3.5.0,M10.5.0/3".into(),
        }
    }
}

impl ReviewRules {
    pub fn zone(&self) -> TimeZone {
        TimeZone::posix(&self.time_zone).unwrap_or(TimeZone::UTC)
    }

    pub fn deadline(&self, since: Timestamp) -> Option<Timestamp> {
        let zone = self.zone();
        let mut left = SignedDuration::from_secs(self.within_s.into());
        for day in zone
            .to_datetime(since)
            .date()
            .series(1.day())
            .take(MAX_DAYS)
        {
            let at = |time| zone.to_timestamp(day.to_datetime(time)).ok();
            let from = at(self.opens)?.max(since);
            let until = at(self.closes)?;
            if from < until && left <= until.duration_since(from) {
                return from.checked_add(left).ok();
            }
            left -= until.duration_since(from).max(SignedDuration::ZERO);
        }
        None
    }

    pub(crate) fn validate(&self) -> Result<(), SettingError> {
        TimeZone::posix(&self.time_zone).map_err(|why| SettingError::TimeZone(why.to_string()))?;
        if self.opens >= self.closes {
            return Err(SettingError::must_be("review.opens", "before closes"));
        }
        Ok(())
    }
}
