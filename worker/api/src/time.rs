//! How a time is written for people.

use jiff::Timestamp;

pub fn minute(time: Timestamp) -> impl std::fmt::Display {
    time.strftime("%a %Y-%m-%d %H:%M UTC")
}
