//! How often items were drawn, and how often they may be.

use std::collections::HashMap;

use crate::row::Class;
use crate::rules::DrawRules;

/// By item id. An item that was never drawn needs no entry.
pub type Usage = HashMap<String, ItemUse>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ItemUse {
    pub count: u32,
    pub last_unix_s: i64,
}

pub(crate) fn use_limit(class: &Class, rules: &DrawRules) -> u32 {
    match class {
        Class::V5(_) => rules.v5_use_limit,
        Class::V4(_) => rules.v4_use_limit,
    }
}
