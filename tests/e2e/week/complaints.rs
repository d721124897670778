//! `replay` and `correct` on the generalist track.

use reax_rules::model::SandboxKind;
use std::fs;

use serde_json::{Value, json};

use super::*;

#[test]
fn a_replay_finds_nothing_until_an_answer_key_a_question_or_the_runner_changes() {
    let (site, _) = with_champion(|site| {
        site.misbehave("moody.sh");
        site.enter(2, "expert");
    });
    let _running = site.start();
    let replayed = site.owner("replay 1 --json", "").expect(0, "").json();
    let draws = replayed.as_array().unwrap();
    assert!(
        draws.len() >= 3 && draws.iter().all(|draw| draw["differences"] == json!([])),
        "{replayed:#}"
    );
    site.owner("replay --draw 1 --rerun", "")
        .expect(0, "")
        .says("3 models run again; differences: 0");
    site.owner("replay --draw 99", "")
        .expect(2, "it has not been played here");

    fs::write(site.path("host-drifts"), "").unwrap();
    site.owner("replay 2 --draw 1 --rerun", "")
        .expect(1, "1 of 1 draws differ")
        .says("a probability has moved");
    fs::remove_file(site.path("host-drifts")).unwrap();

    let path = site.path("pools/v51.T.jsonl");
    let drawn = site.items_of(1);
    let rows = fs::read_to_string(&path).unwrap();
    let edit = |change: fn(&mut Value)| {
        let edited = rows.lines().map(|line| {
            let mut row: Value = serde_json::from_str(line).unwrap();
            if row["task_type"] == "mood" && drawn.iter().any(|id| row["id"] == **id) {
                change(&mut row["questions"][0]);
            }
            format!("{row}\n")
        });
        fs::write(&path, edited.collect::<String>()).unwrap();
        site.owner("replay --draw 1", "").expect(1, "differ")
    };
    edit(|question| {
        question["expected"] = if question["expected"] == "A" {
            "B"
        } else {
            "A"
        }
        .into()
    })
    .says("UID 1/scored/result/measured/score/total: was");
    edit(|question| question["instructions"] = "Which?".into())
        .says("no longer gives the questions");
}

#[test]
fn a_void_result_is_drawn_again_and_its_slot_is_decided_again() {
    let (site, clock) = with_champion(|site| drop(site.enter(2, "novice")));
    let running = site.start();
    assert_eq!(site.verify(&running)["corrections"], 0);
    site.owner("correct void 1", "").expect(2, "--reason");
    site.owner("correct requeue 1", "why")
        .expect(1, "it has won a title");
    site.owner("correct lift-strike 2", "why")
        .expect(1, "it has no strike");
    site.owner("correct requeue 2 --dry-run", "wrong key")
        .expect(0, "")
        .says("Would record")
        .says("UID 2 is queued");
    assert_eq!(running.get("/v1/orders")["total"], 0);

    site.owner("correct requeue 2", "the pool had a wrong key")
        .expect(0, "");
    let entry = running.wait_for("/v1/entries/2", |entry| entry["results"][1].is_object());
    assert_eq!(
        (&entry["status"], &entry["orders"][0]["order"]),
        (&json!("not_better"), &json!("requeue"))
    );

    site.owner("correct void 1 --draw 2", "the same wrong key")
        .expect(0, "");
    assert_eq!(
        running.wait_for("/v1/entries/1", |entry| entry["orders"][0].is_object())["status"],
        "champion"
    );
    site.owner("correct redecide generalist", "its confirmation is void")
        .expect(0, "")
        .says("vacant again");
    let entry = running.wait_for("/v1/entries/1", |entry| entry["status"] == "confirmed");
    let draws: Vec<_> = entry["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| &result["draw"])
        .collect();
    assert_eq!(draws, [1, 3, 4]);
    assert!(
        site.items_of(4)
            .iter()
            .all(|item| !site.items_of(2).contains(item))
    );
    assert_eq!(site.verify(&running)["corrections"], 3);
    let champion = || {
        let file = fs::read(site.path("validator/spec-state.json")).unwrap();
        serde_json::from_slice::<Value>(&file).unwrap()["tracks"]["generalist"]["champion"].take()
    };
    assert_eq!(champion(), "");

    site.owner(
        "correct redecide generalist --with 1",
        "it has been confirmed again",
    )
    .expect(0, "");
    running.wait_for_status(1, "champion");
    let slot = running.get("/v1/state")["champion"]["slot"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap();
    assert!(slot < clock.now() && running.text("/").contains("slot of"));
    eventually("the files", || {
        (site.verify(&running)["corrections"] == 4 && champion() != "").then_some(())
    });
    site.owner("replay 1", "").expect(0, "").says("draw 2 ");
}

#[test]
fn lifting_the_strike_that_ended_an_entry_has_it_run_again() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    site.set_rule("faults", "strikes", 1);
    fs::write(site.enter(1, "expert").join("refuse.json"), "{}").unwrap();
    let running = site.start();
    running.wait_for_status(1, "rejected");
    fs::remove_file(site.model_dir("uid1").join("refuse.json")).unwrap();
    site.owner("correct lift-strike 1", "our runner had a bug")
        .expect(0, "");
    running.wait_for_status(1, "pending_confirm");
    assert_eq!(site.verify(&running)["corrections"], 1);
}

#[test]
fn the_items_whose_keys_are_wrong_are_those_that_cost_a_good_model_most() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.cycle(&Clock::default());
    let costs = || site.owner("replay 1 --items --json", "").json()[0]["costs"].take();
    let before = costs();
    let items = before["items"].as_array().unwrap();
    assert!(before["other"] == "its base" && items.len() == site.items_of(1).len());
    let best = items.iter().rfind(|item| item["kind"] == "mood").unwrap();
    assert!(
        best["cost"] == 0.0 && best["on_key"][0].as_f64() > Some(0.5),
        "{best}"
    );

    let path = site.path("pools/v51.T.jsonl");
    let rows = fs::read_to_string(&path).unwrap();
    let edited = rows.lines().map(|line| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        if row["id"] == best["id"] {
            let key = &mut row["questions"][0]["expected"];
            *key = if *key == "A" { "B" } else { "A" }.into();
        }
        format!("{row}\n")
    });
    fs::write(&path, edited.collect::<String>()).unwrap();
    let after = costs();
    let mut of_type = after["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item["kind"] == "mood");
    let worst = of_type.next().unwrap();
    assert!(
        worst["id"] == best["id"] && worst["cost"].as_f64() > Some(0.0),
        "{worst}"
    );
    site.owner("replay 1 --items", "")
        .says(best["id"].as_str().unwrap());
    site.owner("replay --draw 1 --items", "").expect(2, "ENTRY");
}
