//! Durations and weekly times, as the rulebook gives them.

use jiff::civil::{Time, Weekday};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Day {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

impl Day {
    fn is(self, weekday: Weekday) -> bool {
        self as i8 == weekday.to_monday_zero_offset()
    }
}

/// `time` plus a rulebook duration. It saturates, so no setting can overflow it.
pub(crate) fn after(time: Timestamp, seconds: u32) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds.into()))
        .unwrap_or(Timestamp::MAX)
}

pub(crate) fn before(time: Timestamp, seconds: u32) -> Timestamp {
    time.checked_sub(SignedDuration::from_secs(seconds.into()))
        .unwrap_or(Timestamp::MIN)
}

/// The first moment after `time` that is `time_utc` on one of `days`.
pub(crate) fn next_weekly(days: &[Day], time_utc: Time, time: Timestamp) -> Timestamp {
    let dates = Offset::UTC.to_datetime(time).date().series(1.day()).take(8);
    dates
        .filter(|date| days.iter().any(|day| day.is(date.weekday())))
        .filter_map(|date| Offset::UTC.to_timestamp(date.to_datetime(time_utc)).ok())
        .find(|&slot| slot > time)
        .unwrap_or(Timestamp::MAX)
}
