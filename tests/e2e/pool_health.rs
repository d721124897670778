//! `pool health`, on a store with planted cases.

#[path = "../gallery/planted.rs"]
mod planted;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use reax_rules::model::SandboxKind;
use sealed_pools::Pool;
use serde_json::Value;

use crate::support::Site;
use planted::{GUESSED_TYPE, Plan, SOLVED_TYPE, Sickness};

const PLAN: Plan = Plan { seed: 1, draws: 20 };

/// Each of its 1,200 scored items has been in about ten draws.
fn with_history() -> (Site, Pool) {
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("draw", "t_items", 360);
    site.set_rule("draw", "n_items", 240);
    let config = site.config();
    let rules = config.rules_now();
    let pool = Pool::load(&config.pool_paths(), rules.evaluation, &rules.score).unwrap();
    PLAN.write(&config, &pool).unwrap();
    (site, pool)
}

fn health(site: &Site) -> Value {
    site.owner("pool health --json", "").expect(0, "").json()
}

fn listed<'a>(report: &'a Value, symptom: &str) -> Vec<&'a str> {
    let items = report["items"].as_array().unwrap().iter();
    let items = items.filter(|item| item["symptom"] == symptom);
    items.map(|item| item["id"].as_str().unwrap()).collect()
}

#[test]
fn planted_cases_of_each_kind_are_found() {
    let (site, pool) = with_history();
    let report = health(&site);
    assert_eq!(
        (&report["draws"], &report["models"]),
        (&20.into(), &40.into())
    );
    let kinds = [
        (Sickness::WrongKey, "wrong_key"),
        (Sickness::Leaked, "leaked"),
        (Sickness::TooEasy, "too_easy"),
        (Sickness::TooHard, "too_hard"),
    ];
    for (sickness, symptom) in kinds {
        let is_planted = |id: &&str| PLAN.sickness(id) == Some(sickness);
        let planted = pool.item_ids().filter(is_planted).count();
        let listed = listed(&report, symptom);
        let found = listed.iter().copied().filter(is_planted).count();
        // A leak shows only in an item that the earlier models failed, which is one in four.
        let least = if symptom == "leaked" { 1 } else { planted / 3 };
        assert!(found >= least.max(1), "{symptom}: {found} of {planted}");
        let healthy = listed.iter().filter(|id| PLAN.sickness(id).is_none());
        assert!(
            symptom == "too_easy" || healthy.count() <= 12,
            "{symptom}: {listed:?}"
        );
    }
    for of_type in report["types"].as_array().unwrap() {
        let expected = match of_type["name"].as_str().unwrap() {
            SOLVED_TYPE => Some("models_agree"),
            GUESSED_TYPE => Some("models_guess"),
            _ => None,
        };
        assert_eq!(of_type["symptom"].as_str(), expected, "{of_type}");
    }
    assert!(
        listed(&report, "too_easy")
            .iter()
            .all(|id| !id.starts_with(SOLVED_TYPE))
    );
}

#[test]
fn the_list_is_private_and_pool_retire_takes_it() {
    let (site, _) = with_history();
    let before = health(&site);
    let line = "pool health --only wrong_key,leaked --out sick.jsonl";
    let ran = site.owner(line, "").expect(0, "the models guess");
    let doubtful = listed(&before, "wrong_key");
    assert!(ran.stdout.is_empty() && !ran.stderr.contains(doubtful[0]));
    let file = site.path("sick.jsonl");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let text = fs::read_to_string(&file).unwrap();
    assert_eq!(
        text.lines().count(),
        doubtful.len() + listed(&before, "leaked").len()
    );
    site.owner(line, "").expect(1, "sick.jsonl");
    let printed = site.owner("pool health --only wrong_key,leaked", "");
    assert_eq!(printed.expect(0, "").stdout, text);

    site.owner("pool retire sick.jsonl", "their keys are wrong")
        .expect(0, "");
    let after = health(&site);
    assert!(listed(&after, "wrong_key").is_empty() && listed(&after, "leaked").is_empty());
    assert_eq!(listed(&after, "too_easy"), listed(&before, "too_easy"));
}

#[test]
fn a_key_that_is_corrected_as_the_list_says_leaves_it_and_a_changed_text_leaves_its_draws_out() {
    let (site, _) = with_history();
    let report = health(&site);
    let finding = &report["items"][0];
    let edit = |change: &dyn Fn(&mut Value)| {
        for file in ["T", "N"].map(|part| site.path(&format!("pools/v51.{part}.jsonl"))) {
            let edited = |line: &str| {
                let mut row: Value = serde_json::from_str(line).unwrap();
                if row["id"] != finding["id"] {
                    return format!("{line}\n");
                }
                change(&mut row);
                format!("{row}\n")
            };
            let text: String = fs::read_to_string(&file)
                .unwrap()
                .lines()
                .map(edited)
                .collect();
            fs::write(file, text).unwrap();
        }
        health(&site)
    };
    let corrected = edit(&|row| {
        for (place, key) in finding["chosen"].as_array().unwrap().iter().enumerate() {
            row["questions"][place]["expected"] = key.clone();
        }
    });
    assert_eq!(corrected["changed_draws"], 0);
    assert!(!listed(&corrected, "wrong_key").contains(&finding["id"].as_str().unwrap()));
    let reworded = edit(&|row| row["state"] = "Other words.".into());
    assert!(
        reworded["changed_draws"].as_u64() > Some(5),
        "{}",
        reworded["changed_draws"]
    );
}

#[test]
fn a_new_worker_has_nothing_to_judge() {
    let site = Site::new(SandboxKind::Process);
    let ran = site
        .owner("pool health", "")
        .expect(0, "nothing to judge yet");
    assert!(ran.stdout.is_empty());
}
