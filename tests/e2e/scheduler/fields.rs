//! Changes each field of an honest log in turn, and signs the log again. `SEED=n` picks other instances.
//!
//! The audit must fail, unless docs/validator/audit.md lists the field as taken on trust.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use reax_worker::validator::{Trust, Verifier};
use serde_json::{Value, json};

use super::history::honest_week;
use super::world::minutes;
use crate::support::forger::{decide_last_again, log_entries, signed_anew};
use crate::support::*;

/// An entry's place in the log, and a JSON pointer into it.
type Place = (usize, String);

/// `field` is the pointer without the keys that are data, such as an index or a model.
fn list_fields(json: &Value, field: &str, place: Place, all: &mut BTreeMap<String, Vec<Place>>) {
    let mut descend = |key: &str, inner: &Value| {
        let is_data = key.starts_with(|letter: char| letter.is_ascii_digit()) || key.contains('@');
        let field = if is_data {
            field.into()
        } else {
            format!("{field}.{key}")
        };
        let pointer = format!("{}/{}", place.1, key.replace('/', "~1"));
        list_fields(inner, &field, (place.0, pointer), all);
    };
    match json {
        Value::Object(fields) => fields.iter().for_each(|(key, inner)| descend(key, inner)),
        Value::Array(items) => {
            (items.iter().enumerate()).for_each(|(index, inner)| descend(&index.to_string(), inner))
        }
        Value::Null => {}
        _ => all.entry(field.into()).or_default().push(place),
    }
}

/// Another value of the same form, so that no change is caught only for its syntax.
fn changed(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => (number.as_u64()).map_or_else(
            || json!(number.as_f64().unwrap() + 0.25),
            |whole| json!(whole + 1),
        ),
        Value::String(text) => match (text.as_str(), text.parse::<Timestamp>()) {
            (_, Ok(time)) => json!(time - minutes(1)),
            ("host" | "miner", _) => json!("unknown"),
            ("unknown", _) => json!("miner"),
            ("clear", _) => json!("hold"),
            _ if reax_rules::Hotkey::try_from(text.clone()).is_ok() => {
                json!(reax_rules::Hotkey::from_account(&[200; 32]))
            }
            _ => {
                let last = if text.ends_with('0') { '1' } else { '0' };
                json!(format!("{}{last}", &text[..text.len().saturating_sub(1)]))
            }
        },
        _ => unreachable!("it is a leaf"),
    }
}

fn passes(key: &SigningKey, entries: &[Value]) -> bool {
    let trust = Trust {
        worker_key: key.verifying_key(),
        approval_key: key.verifying_key(),
        max_ahead_s: i64::MAX,
    };
    let mut verifier = Verifier::new(trust, true, 0);
    let (lines, _) = signed_anew(key, entries);
    let mut texts = lines.iter().map(Value::to_string);
    texts.all(|text| verifier.take(&serde_json::from_str(&text).unwrap()).is_ok())
}

/// A forger may also cut the log after the change, and make the events fit it.
fn is_caught(key: &SigningKey, honest: &[Value], (place, pointer): &Place) -> bool {
    let mut entries = honest.to_vec();
    let value = entries[*place].pointer_mut(pointer).unwrap();
    *value = changed(value);
    if pointer.starts_with("/record/decision/outcome") {
        entries.truncate(place + 1);
        decide_last_again(&mut entries);
    }
    !passes(key, &entries)
}

/// The code in the last column of the page's table of what rests on trust.
fn documented() -> BTreeSet<String> {
    let page = fs::read_to_string(repo_path("docs/validator/audit.md")).unwrap();
    let section = page.split("## What rests on trust").nth(1).unwrap();
    let rows = section.lines().skip_while(|line| !line.starts_with('|'));
    let cells = rows.map_while(|row| row.strip_suffix('|')?.rsplit('|').next());
    let codes = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    codes.map(|code| code.replace('/', ".")).collect()
}

#[test]
fn each_changed_field_is_caught_or_is_listed_as_taken_on_trust() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(seed);
    let honest = log_entries(&honest_week().site);
    let key = SigningKey::from_bytes(&[1; 32]);
    assert!(passes(&key, &honest));

    let mut fields = BTreeMap::new();
    for (place, entry) in honest.iter().enumerate() {
        list_fields(
            &entry["at"],
            ".entry.at",
            (place, "/at".into()),
            &mut fields,
        );
        list_fields(&entry["record"], "", (place, "/record".into()), &mut fields);
    }
    let count = fields.len();
    fields.retain(|_, places| !is_caught(&key, &honest, places.choose(&mut rng).unwrap()));
    println!(
        "{} of {count} fields in {} entries are caught",
        count - fields.len(),
        honest.len()
    );

    let listed = documented();
    let covers = |name: &String, field: &String| format!("{field}.").contains(&format!(".{name}."));
    let mut unlisted: Vec<_> = fields.keys().collect();
    unlisted.retain(|field| !listed.iter().any(|name| covers(name, field)));
    assert!(unlisted.is_empty(), "{unlisted:#?}");
    assert!(
        count - fields.len() > 100,
        "the list has taken the place of the checks"
    );
}
