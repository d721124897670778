//! Who has held each title when, whatever gave or took it.

use jiff::Timestamp;

use crate::common::Rewind;
use crate::order::Subject;

#[derive(Clone, Debug, PartialEq)]
pub struct Tenure {
    pub holder: Subject,
    pub since: Timestamp,
    /// `None` while it lasts.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TitleHistory {
    /// In the order of their starts.
    pub tenures: Vec<Tenure>,
    /// The places in `tenures` of those that last.
    open: Vec<usize>,
}

impl TitleHistory {
    /// `holders` are those of both tracks, after an event at `at`.
    pub(crate) fn follow(&mut self, at: Timestamp, holders: impl Iterator<Item = Subject> + Clone) {
        self.open.retain(|&place| {
            let tenure = &mut self.tenures[place];
            let lasts = holders.clone().any(|holder| holder == tenure.holder);
            tenure.until = (!lasts).then_some(at);
            lasts
        });
        for holder in holders {
            if self
                .open
                .iter()
                .all(|&place| self.tenures[place].holder != holder)
            {
                self.open.push(self.tenures.len());
                self.tenures.push(Tenure {
                    holder,
                    since: at,
                    until: None,
                });
            }
        }
    }

    pub(crate) fn set_clock_back(&mut self, rewind: &Rewind) {
        for Tenure { since, until, .. } in &mut self.tenures {
            rewind.correct([since].into_iter().chain(until));
        }
    }
}
