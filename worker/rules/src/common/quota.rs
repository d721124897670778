//! How many entries one coldkey may have and make.

use jiff::Timestamp;

use super::reason::{Code, Reason};
use super::settings::QueueRules;
use super::time::before;

/// One coldkey's entries on one track. Those that were refused for its limits do not count.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quota {
    open: usize,
    made: Vec<Timestamp>,
}

impl Quota {
    pub fn count(&mut self, made: Timestamp, is_open: bool) {
        self.open += usize::from(is_open);
        self.made.push(made);
    }

    /// Counts a new entry, or says which limit it is over.
    pub fn take(&mut self, made: Timestamp, rules: &QueueRules) -> Result<(), Reason> {
        let since = before(made, rules.new_window_s);
        if self.open >= rules.open_per_coldkey {
            Err(Code::TooManyOpenEntries.because(format!(
                "its coldkey has {} open entries already",
                self.open
            )))
        } else if self.made.iter().filter(|&&at| at > since).count() >= rules.new_per_coldkey {
            let most = rules.new_per_coldkey;
            let days = f64::from(rules.new_window_s) / 86_400.0;
            Err(Code::TooManyNewEntries.because(format!(
                "its coldkey has made {most} entries within {days} days already"
            )))
        } else {
            self.count(made, true);
            Ok(())
        }
    }
}
