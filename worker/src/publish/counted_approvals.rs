//! The approvals that count for followers of this worker.

use reax_rules::approval::{ApprovalFile, Approvals, Withheld};

use super::approvals::OwnersApprovals;
use crate::config::{Config, parse_key};

/// Checks the signatures again only when the file or the key has changed.
#[derive(Default)]
pub struct CountedApprovals {
    text: Option<String>,
    key: String,
    approvals: Approvals,
}

impl CountedApprovals {
    pub fn update(&mut self, config: &Config, withheld: &[Withheld]) -> &Approvals {
        let text = OwnersApprovals::of(config).look(withheld).text;
        if text != self.text || config.remote.approval_key != self.key {
            let file = (text.as_ref()).and_then(|text| ApprovalFile::parse(text).ok());
            let key = parse_key(&config.remote.approval_key).ok();
            self.approvals = (file.zip(key))
                .map_or_else(Approvals::default, |(file, key)| Approvals::of(&file, &key));
            self.text = text;
            self.key.clone_from(&config.remote.approval_key);
        }
        &self.approvals
    }
}

pub fn counted_approvals(config: &Config, withheld: &[Withheld]) -> Approvals {
    CountedApprovals::default().update(config, withheld).clone()
}
