//! Which card a model gets, and what its results say of it.

use reax_rules::model::{DrawNumber, SandboxKind};
use std::fs;

use reax_protocol::device::Card;

use super::*;

const CANARY_RERUN: &str = "the canary's answers have moved by";

fn with_two_cards(site: &mut Site) -> Driver {
    let driver = Driver::of(site);
    driver.configure(&format!("card {FIRST_CARD}\ncard {SECOND_CARD}\n"));
    driver
}

fn recorded_card(site: &Site, draw: u32, model: &str) -> Card {
    site.store()
        .provenance(DrawNumber(draw), &model_ref(model))
        .unwrap()
        .unwrap()
        .card
        .unwrap()
}

#[test]
fn a_container_gets_the_configured_card_by_uuid_and_only_if_it_computes() {
    if !has_docker() {
        return;
    }
    let mut site = Site::new(SandboxKind::Docker);
    let driver = with_two_cards(&mut site);
    site.set("engine", "gpu", "1");
    site.enter(1, "expert");
    run_once(&site, &driver).expect(0, SECOND_CARD);
    assert_eq!(recorded_card(&site, 1, "uid1").uuid, SECOND_CARD);

    let created = driver.toolkit.as_ref().unwrap().created();
    let mut runs: Vec<_> = created
        .iter()
        .map(|config| {
            let host = &config["HostConfig"];
            let card = host["DeviceRequests"][0]["DeviceIDs"][0].as_str();
            assert_eq!(host["Tmpfs"]["/tmp"].is_string(), card.is_some());
            assert_eq!(
                host["IpcMode"],
                if card.is_some() { "private" } else { "none" }
            );
            (config["Cmd"][0].as_str().unwrap(), card)
        })
        .collect();
    assert_eq!(
        runs.iter().filter(|(_, card)| *card == Some("1")).count(),
        1
    );
    runs.sort();
    runs.dedup();
    let by_uuid = Some(SECOND_CARD);
    let expected = [
        ("answer", by_uuid),
        ("device", Some("1")),
        ("device", by_uuid),
        ("fingerprint", by_uuid),
        ("inspect", None),
        ("probe", None),
    ];
    assert_eq!(runs, expected);
}

#[test]
fn a_process_gets_its_card_by_uuid_and_a_new_driver_is_tested_and_recorded() {
    let mut site = Site::new(SandboxKind::Process);
    let driver = with_two_cards(&mut site);
    site.misbehave("card-fails.sh");
    site.set("engine", "gpu", SECOND_CARD);
    site.set("canary", "every_cycles", 100_000);
    site.enter(1, "expert");
    let mut running = Running::start(driver.host(&mut site.command(&["run"])), site.path("log"));
    running.wait_for_log("uid1@");
    running.wait_for("/v1/entries/1", |entry| entry["score"].is_number());
    assert!(!running.log().contains(CANARY_RERUN));

    driver.upgrade_to("590.1.2");
    running.wait_for_log(CANARY_RERUN);
    site.enter(2, "adept");
    let entry = running.wait_for("/v1/entries/2", |entry| entry["score"].is_number());
    assert_eq!(entry["results"][0]["run"]["card"]["driver"], "590.1.2");
    let first = recorded_card(&site, 1, "uid1");
    assert_eq!(
        (&*first.uuid, first.driver.as_deref()),
        (SECOND_CARD, Some("580.0.0"))
    );
    let given = fs::read_to_string(site.path("cards-given")).unwrap();
    assert!(given.lines().all(|card| card == SECOND_CARD), "{given}");
}

#[test]
fn each_listed_card_is_checked_and_one_that_is_missing_is_left_out() {
    let mut site = Site::new(SandboxKind::Process);
    let driver = with_two_cards(&mut site);
    site.set("sandbox", "gpus", vec!["0", "1", "2"]);
    site.enter(1, "expert");
    site.enter(2, "novice");
    run_once(&site, &driver).expect(3, "the card 2 is left out");
    let mut cards = ["base", "uid1", "uid2"]
        .map(|model| recorded_card(&site, 1, model).uuid)
        .to_vec();
    cards.sort();
    cards.dedup();
    let mut expected = [FIRST_CARD, SECOND_CARD];
    expected.sort();
    assert_eq!(cards, expected);
}
