//! Reads an enum whose model-track variants stand beside its own in JSON, with no tag around them.
//!
//! serde's `untagged` cannot read them: it fails on maps with numbers as keys, and hides what is wrong.

use serde_json::Value;

/// The name and the content of a variant that has content.
pub(crate) fn variant(json: &Value) -> Option<(&str, &Value)> {
    let object = json.as_object().filter(|object| object.len() == 1)?;
    let (name, content) = object.iter().next()?;
    Some((name, content))
}
