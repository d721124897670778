//! Where two JSON values differ.

use serde_json::Value;

/// Figures that differ by no more than this count as equal.
pub const SAME: f64 = 1e-9;

#[derive(PartialEq)]
pub struct Difference<'a> {
    /// The keys and places that lead to it.
    pub path: Vec<String>,
    pub before: &'a Value,
    pub after: &'a Value,
}

pub fn differences<'a>(before: &'a Value, after: &'a Value) -> Vec<Difference<'a>> {
    let children: Vec<_> = match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            let keys = old
                .keys()
                .chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.map(|key| (key.clone(), &before[key], &after[key]))
                .collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => (0..old.len())
            .map(|place| (place.to_string(), &old[place], &new[place]))
            .collect(),
        _ => {
            let figures = before.as_f64().zip(after.as_f64());
            let is_same =
                before == after || figures.is_some_and(|(old, new)| (old - new).abs() <= SAME);
            return Vec::from_iter((!is_same).then_some(Difference {
                path: Vec::new(),
                before,
                after,
            }));
        }
    };
    let mut found = Vec::new();
    for (step, old, new) in children {
        for difference in differences(old, new) {
            found.push_mut(difference).path.insert(0, step.clone());
        }
    }
    found
}
