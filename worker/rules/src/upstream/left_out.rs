//! Which fields of upstream's files an import does not take.

use std::collections::BTreeSet;

use serde_json::Value;

/// An object or a list, and those of its fields that are taken. `*` stands for each key or element.
type Taken = (&'static str, &'static str);

const OF_MODELS: &[Taken] = &[
    ("", "version saved_at"),
    ("tracks.*", "champion cochamps cochamps_since hashes used"),
    ("tracks.*.former_sets.*", "keys since"),
    ("tracks.*.draws.*", "item_ids"),
    (
        "tracks.*.submissions.*",
        "key uid hotkey coldkey track_id repo revision first_seen_block first_seen_ts status score \
         delta_checked champion_since_ts first_pass_ts confirm_after_ts cutoff_hold_until_ts \
         chain_commit_block chain_commit_ts nonproc params base_id hash_named hash_unnamed \
         hash_backbone derived_from draw1 first_gain reason wait_kind close_draws confirm_draws \
         withdrawn_kind",
    ),
    ("tracks.*.submissions.*.history.*", "kind ts slot k1a flags"),
];

const OF_ENGINES: &[Taken] = &[
    ("", "version saved_at"),
    (
        "tracks.*",
        "first_seen owners not_owner copy_strikes copy_paused_until derived derived_hk held_scores \
         low_scores",
    ),
    ("tracks.*.champion", "digest hotkey uid score crowned_block"),
    (
        "tracks.*.challenger",
        "digest hotkey uid measurements slot_utc",
    ),
    ("tracks.*.history.*", "event block digest hotkey score"),
    ("tracks.*.results.*", "digest track ok score block reason"),
];

/// The path of each field of `spec-state.json` that is not taken.
pub fn model_fields_left_out(file: &Value) -> BTreeSet<String> {
    left_out(file, "", OF_MODELS)
}

/// The same for `engine-competition.json`.
pub fn engine_fields_left_out(file: &Value) -> BTreeSet<String> {
    left_out(file, "", OF_ENGINES)
}

fn left_out(value: &Value, path: &str, taken: &[Taken]) -> BTreeSet<String> {
    let below = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
    let is_looked_into = |path: &str| {
        let mut holders = taken.iter().map(|(holder, _)| format!("{holder}."));
        holders.any(|holder| holder.starts_with(&format!("{path}.")))
    };
    let is_taken = |key: &str| {
        let mut own = taken.iter().filter(|(holder, _)| *holder == path);
        own.any(|(_, fields)| fields.split(' ').any(|field| field == key))
    };
    let each = below("*");
    let of_element = |element| left_out(element, &each, taken);
    match value {
        Value::Array(elements) => elements.iter().flat_map(of_element).collect(),
        Value::Object(map) if is_looked_into(&each) => map.values().flat_map(of_element).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !is_taken(key))
            .flat_map(|(key, field)| match below(key) {
                path if is_looked_into(&path) => left_out(field, &path, taken),
                path => [path].into(),
            })
            .collect(),
        _ => BTreeSet::new(),
    }
}
