//! Damage to the store and to the owner's files, a wrong clock and a mistyped block.

mod approvals;
mod blocks;
mod clock;
mod pools;
mod store;

use serde_json::Value;

use crate::support::*;

/// The status of one of `doctor`'s checks, followed by its detail and its remedy.
fn diagnosis(site: &Site, name: &str) -> String {
    let checks = site.owner("doctor --json", "").json();
    let checks = checks.as_array().unwrap();
    let check = checks.iter().find(|check| check["name"] == name).unwrap();
    let texts = ["status", "detail", "remedy"].map(|key| check[key].as_str().unwrap_or(""));
    texts.join(": ")
}

#[track_caller]
fn assert_doctor_fails(site: &Site, name: &str, text: &str) {
    let diagnosis = diagnosis(site, name);
    assert!(
        diagnosis.starts_with("failed") && diagnosis.contains(text),
        "{diagnosis}"
    );
}

fn read_json(site: &Site, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(site.path(name)).unwrap()).unwrap()
}

fn edit_snapshot(site: &Site, edit: impl FnOnce(&mut Value)) {
    let mut snapshot = read_json(site, "commitments.json");
    edit(&mut snapshot);
    std::fs::write(site.path("commitments.json"), snapshot.to_string()).unwrap();
}
