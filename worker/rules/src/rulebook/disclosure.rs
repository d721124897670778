//! When a winner's draws are disclosed. The published rules keep every item sealed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DisclosureRules {
    pub after_crowning: bool,
    /// The whole items in one disclosure.
    pub items: usize,
}

impl Default for DisclosureRules {
    fn default() -> Self {
        Self {
            after_crowning: false,
            items: 150,
        }
    }
}

impl DisclosureRules {
    /// A logged rulebook of version 0.1 lacks this table, and must serialise as it was read.
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
