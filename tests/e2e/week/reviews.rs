//! `review` on models and their awards.

use std::fs;

use reax_jobs::model::samples;
use reax_rules::model::SandboxKind;
use serde_json::{Value, json};

use super::*;

const MARKUP: &str = "merged <b>without</b> credit";

fn evidence(case: &Value, topic: &str) -> Vec<(String, bool)> {
    let rows = case["evidence"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["topic"] == topic);
    rows.map(|row| {
        (
            row["text"].as_str().unwrap().into(),
            row["is_concern"] == true,
        )
    })
    .collect()
}

fn approvals(running: &Running) -> usize {
    running.get("/v1/remote/approvals.json")["approvals"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn a_clear_award_is_ready_to_sign_and_one_on_hold_is_not_paid() {
    let (site, _) = with_champion(|site| {
        site.make_owner_key();
        samples::write("novice", &site.model_dir("official")).unwrap();
        site.set("models", "official_base", model_ref("official").to_string());
        site.set_rule("score", "gap_floor", 100.0);
    });
    let running = site.start();
    let cases = site.owner("review --json", "").expect(0, "").json();
    let case = &cases[0];
    assert_eq!(
        (&case["review"]["matter"], &case["ready"], &cases[1]),
        (&json!("award"), &json!(true), &Value::Null),
        "{cases:#}"
    );
    // The slot is at 14:30 UTC: 6 hours fit that day's window in winter, and not quite in summer.
    let deadline = case["review"]["deadline"].as_str().unwrap();
    assert!(
        deadline.contains("T20:30") || deadline.contains("T08:30"),
        "{deadline}"
    );
    let base = evidence(case, "official base");
    assert!(
        base.len() == 6
            && base[0].0.starts_with("total, on draw 2: +")
            && base[1].0.starts_with("arts"),
        "{base:?}"
    );
    assert_eq!(evidence(case, "gap flag"), [("not raised".into(), false)]);
    assert_eq!(site.item_uses(), 200, "the official base uses up no item");
    site.owner("review", "")
        .expect(0, "")
        .says("ready to sign")
        .says("min left");

    run(worker()
        .args(["approve", "keygen", "--out"])
        .arg(site.path("other.pem")))
    .expect(0, "");
    site.owner("review clear 1 --key other.pem", "fine")
        .expect(2, "would not count");
    site.owner("review clear 1 --key owner.pem", "own work")
        .expect(0, "")
        .says("Recorded")
        .says("approved");
    running.wait_for("/v1/shares", |shares| {
        shares["paid"][0]["reason"] == "champion"
    });
    site.owner("review", "").says("Nothing awaits");

    site.owner("review hold 1", MARKUP).expect(0, "");
    let entry = running.wait_for("/v1/entries/1", |entry| entry["review"]["status"] == "held");
    assert_eq!(
        (&entry["review"]["deadline"], &entry["orders"][1]["reason"]),
        (&Value::Null, &json!(MARKUP))
    );
    running.wait_for("/v1/remote/approvals.json", |file| {
        file["approvals"] == json!([])
    });
    assert_ne!(running.get("/v1/shares")["paid"][0]["reason"], "champion");
    assert!(
        running
            .text("/?q=1")
            .contains("on hold: merged &lt;b&gt;without")
    );

    site.owner(
        &format!("review clear {}", model_ref("uid1")),
        "credit was added",
    )
    .expect(0, "");
    running.wait_for("/v1/reviews", |reviews| reviews["total"] == 0);
    eventually("the approval", || (approvals(&running) == 1).then_some(()));
    site.owner("review reject 1", "stolen after all")
        .expect(0, "");
    assert_eq!(
        running.wait_for_status(1, "rejected")["detail"],
        "stolen after all"
    );
    assert_eq!(
        (
            &running.get("/v1/state")["champion"],
            &running.get("/v1/orders")["total"]
        ),
        (&Value::Null, &json!(4))
    );
    site.verify(&running);
}

#[test]
fn a_champion_that_is_clearly_worse_than_the_official_base_needs_a_closer_look() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "adept");
    site.crown(&clock);
    site.owner("review", "")
        .says("name it in models.official_base")
        .says("needs a closer look");

    site.set_time(clock.now());
    site.set("models", "official_base", model_ref("official").to_string());
    site.run_once().expect(0, "cannot compare UID 1");
    samples::write("expert", &site.model_dir("official")).unwrap();
    let _running = site.start();
    let case = eventually("the comparison", || {
        let case = site.owner("review 1 --json", "").json()[0].take();
        (evidence(&case, "official base").len() > 1).then_some(case)
    });
    assert!(
        case["ready"] == false && evidence(&case, "official base").iter().any(|row| row.1),
        "{case:#}"
    );
}

#[test]
fn during_a_draw_a_hold_acts_at_once_and_a_correction_waits_for_its_end() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    site.set_rule("stage", "confirm_after_s", 0);
    fs::write(site.enter(1, "expert").join("wait.json"), "{}").unwrap();
    let mut running = site.start();
    running.wait_for_log("answered in");
    site.owner("review clear 1", "fine")
        .expect(1, "nothing about it awaits");
    site.owner("review hold 7", "who?")
        .expect(2, "no entry is \"7\"");
    site.owner("review hold 1", &"long ".repeat(300))
        .expect(1, "1 to 1000 characters");
    site.owner("review hold 1", "looks merged")
        .expect(0, "")
        .says("Recorded");
    site.owner("correct requeue 1", "again")
        .expect(0, "")
        .says("Queued");
    site.owner("review", "").says("on hold: looks merged");

    fs::write(site.path("go"), "").unwrap();
    let entry = running.wait_for("/v1/entries/1", |entry| entry["orders"][1].is_object());
    assert_eq!(entry["detail"], "held for review: looks merged");
    assert_eq!(entry["results"][0]["draw"], 1);
    assert_eq!(running.terminate(), Some(0));

    // With no worker running, the command records it.
    site.owner("review clear 1", "it is not")
        .expect(0, "")
        .says("Recorded");
    let running = site.start();
    assert_eq!(
        running.wait_for_status(1, "confirmed")["orders"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    site.verify(&running);
}

#[test]
fn a_uid_that_has_changed_its_entry_does_not_name_what_the_owner_clears() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.admit();
    site.withdraw(1);
    Site::package(1, "adept", &site.model_dir("other"));
    site.commit(1, &model_ref("other").commitment_text());
    site.admit();
    site.owner("review hold 1", "odd").expect(0, "");
    site.owner("review clear 1", "fine")
        .expect(2, "has had several entries");
    site.owner(&format!("review clear {}", model_ref("other")), "fine")
        .expect(0, "");
}

#[test]
fn a_derived_model_is_shown_with_its_draws_areas_merge_share_and_credit() {
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("copies", "by_likeness", true);
    site.enter(1, "expert");
    let readme = site.enter(2, "expert").join("README.md");
    site.cycle(&Clock::default());
    let case = || site.owner("review 2 --json", "").expect(0, "").json()[0].take();
    let unnamed = ("its README does not name miner/uid1, of UID 1".into(), true);
    assert!(
        evidence(&case(), "credit").contains(&unnamed),
        "{:#}",
        case()
    );

    fs::write(readme, "# Mine\r\nMerged from \u{1b}Miner/UID1.\r\n").unwrap();
    let case = case();
    let texts = |topic| Vec::from_iter(evidence(&case, topic).into_iter().map(|(text, _)| text));
    assert_eq!(
        texts("credit"),
        [
            "its README names miner/uid1, of UID 1",
            r#"its README says "Merged from \u{1b}Miner/UID1.""#
        ]
    );
    assert_eq!(
        texts("merge share"),
        ["it holds 1.00 times the change of UID 1, at a cosine of 1.00"]
    );
    assert!(
        texts("draws")[0].starts_with("draw 1, a first draw"),
        "{case:#}"
    );
    let areas = texts("areas");
    assert!(
        areas.len() == 6 && areas[0] == "its gain over its base on draw 1",
        "{areas:?}"
    );
}
