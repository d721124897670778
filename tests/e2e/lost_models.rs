//! A model whose files change or vanish after admission costs its miner and the pool nothing.

use std::fs;

use axum::http::StatusCode;
use reax_common::clock::Clock;
use reax_rules::Fault;
use reax_rules::model::{DrawNumber, SandboxKind};

use crate::support::mock_hub::MockHub;
use crate::support::*;

fn faults_of_first_entry(site: &Site) -> Vec<Fault> {
    let state = site.store().state().unwrap();
    state
        .model
        .entries
        .values()
        .next()
        .unwrap()
        .runs
        .iter()
        .flatten()
        .copied()
        .collect()
}

#[test]
fn files_that_change_after_admission_are_not_scored_and_use_no_item() {
    let mut site = Site::new(SandboxKind::Process);
    let dir = site.enter(1, "novice");
    site.admit();
    Site::package(1, "expert", &dir);
    site.run_once().expect(0, "not the ones that were admitted");
    assert!(
        site.entry(1)["detail"]
            .as_str()
            .unwrap()
            .contains("at no cost")
    );
    assert_eq!(site.store().shown_to(DrawNumber(1)).unwrap(), []);
    assert_eq!(site.item_uses(), 0);
}

#[test]
fn a_slot_round_with_a_lost_member_is_not_opened() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    let dir = site.enter(2, "expert");
    site.cycle(&clock);
    site.cycle_when_due(&clock);
    fs::remove_dir_all(dir).unwrap();
    site.skip_until_due(&clock);
    assert!(site.abstentions(&clock)[0].contains("its slot waits for it"));
    assert_eq!(site.status()["draws"], 2);
    assert_eq!(site.item_uses(), 200);
    assert_eq!(
        [1, 2].map(|uid| site.entry(uid)["status"].clone()),
        ["confirmed", "confirmed"]
    );
}

#[test]
fn a_champion_that_we_cannot_fetch_gets_no_strike() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    let dir = site.enter(1, "expert");
    site.crown(&clock);
    site.enter(2, "expert");
    fs::remove_dir_all(&dir).unwrap();
    site.set_time(clock.now());
    let running = site.start();
    running.wait_for("/v1/reviews", |reviews| {
        reviews.to_string().contains("stall")
    });
    eventually("the metric", || {
        let metrics = running.text("/metrics");
        metrics.contains("\nreax_abstaining 1\n").then_some(())
    });
    drop(running);
    assert_eq!(
        faults_of_first_entry(&site),
        [],
        "with the Hub off it is the host's fault"
    );

    let proxy = MockHub::serving(model_ref("uid1"), dir);
    proxy.repo.lock().unwrap().denial = Some(StatusCode::FORBIDDEN);
    site.set("models", "hub", true);
    site.set("models", "hub_endpoint", proxy.url.as_str());
    for _ in 0..3 {
        site.skip_until_due(&clock);
        site.abstentions(&clock);
    }
    assert_eq!(faults_of_first_entry(&site), [Fault::Unknown; 3]);
    assert_eq!(site.entry(1)["status"], "champion");
}

#[test]
fn an_absent_model_folder_is_the_hosts_fault() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    let dir = site.enter(1, "expert");
    site.admit();
    site.enter(2, "expert");
    fs::remove_dir_all(site.path("models")).unwrap();
    site.cycle(&clock);
    assert!(
        site.entry(2)["detail"]
            .as_str()
            .unwrap()
            .contains("at no cost"),
        "also in admission"
    );

    let hub = MockHub::serving(model_ref("other"), dir);
    hub.repo.lock().unwrap().refusal = Some(StatusCode::NOT_FOUND);
    site.set("models", "hub", true);
    site.set("models", "hub_endpoint", hub.url.as_str());
    site.cycle_when_due(&clock);
    assert_eq!(
        (
            site.status()["draws"].as_u64(),
            faults_of_first_entry(&site)
        ),
        (Some(0), vec![])
    );
}
