//! The approvals that the API serves, kept current while the owner signs and holds awards.

use std::os::unix::fs::MetadataExt;

use reax_common::text::error_chain;
use reax_rules::approval::{ApprovalFile, Withheld};
use reax_rules::{Rules, State};

use super::approvals::{OwnersApprovals, Reconciled};
use crate::config::Config;

pub struct ServedApprovals {
    owners: OwnersApprovals,
    /// A shadow worker leaves the owner's file alone.
    is_shadow: bool,
    withheld: Vec<Withheld>,
    has_held_award: bool,
    /// The inode, size and time of change of the owner's file when it was last read.
    read_version: Option<(u64, u64, i64, i64)>,
    logged_problem: Option<String>,
    pub text: Option<String>,
}

impl ServedApprovals {
    pub fn new(config: &Config) -> Self {
        Self {
            owners: OwnersApprovals::of(config),
            is_shadow: config.shadow.is_some(),
            withheld: Vec::new(),
            has_held_award: false,
            read_version: None,
            logged_problem: None,
            text: None,
        }
    }

    /// Returns whether the text has changed.
    pub fn follow(&mut self, state: &State, rules: &Rules) -> bool {
        self.withheld = state.withheld(rules);
        self.has_held_award = state.has_award_held_by_order();
        self.refresh()
    }

    /// The same, if the owner's file has changed.
    pub fn poll(&mut self) -> bool {
        self.version() != self.read_version && self.refresh()
    }

    fn version(&self) -> Option<(u64, u64, i64, i64)> {
        let file = self.owners.path.metadata().ok()?;
        Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
    }

    fn refresh(&mut self) -> bool {
        self.read_version = self.version();
        let Reconciled { mut text, problem } = match self.is_shadow {
            true => self.owners.look(&self.withheld),
            false => self.owners.reconcile(&self.withheld),
        };
        let mut problem = problem.map(|problem| error_chain(&problem));
        // Followers keep their old copy while none is served, and that may approve the held award.
        if text.is_none() && self.has_held_award {
            text = serde_json::to_string(&ApprovalFile::default()).ok();
            problem.get_or_insert("an award is held and there is no approvals file, so followers are sent an empty one".into());
        }
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.logged_problem) {
            tracing::error!("{problem}; `reax-worker doctor` has the remedy");
        }
        self.logged_problem = problem;
        std::mem::replace(&mut self.text, text) != self.text
    }
}
