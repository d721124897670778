//! A hold and the owner's own approvals file, also one that is lost or cut off.

use std::fs;

use reax_common::clock::Clock;
use reax_rules::Hotkey;
use reax_rules::model::SandboxKind;

use super::{assert_doctor_fails, diagnosis, read_json};
use crate::support::*;

const OWN: &str = "approvals.json";

/// The champion's award is signed, and so is one of UID 9.
fn with_signed_award() -> Site {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.make_owner_key();
    site.enter(1, "expert");
    site.crown(&clock);
    site.set_time(clock.now());
    assert!(diagnosis(&site, "approvals").starts_with("warning"));
    sign(&site, 1);
    sign(&site, 9);
    site
}

fn sign(site: &Site, uid: u8) {
    let line = format!(
        "approve sign --unchecked --key owner.pem --track generalist --approvals {OWN} --hotkey {} --submission {}",
        Hotkey::from_account(&[uid; 32]).as_str(),
        model_ref(&format!("uid{uid}"))
    );
    let mut command = site.worker();
    run(command.args(line.split(' ')).current_dir(site.path(""))).expect(0, "");
}

/// The UID of each approval in this file, in ascending order.
fn approved(site: &Site, name: &str) -> Vec<u8> {
    let file = read_json(site, name);
    let uid_of = |entry: &serde_json::Value| {
        let submission = entry["payload"]["submission_id"].as_str().unwrap();
        let name = submission.split_once('@').unwrap().0;
        name.trim_start_matches("miner/uid").parse().unwrap()
    };
    let entries = file["approvals"].as_array().unwrap();
    let mut uids: Vec<u8> = entries.iter().map(uid_of).collect();
    uids.sort();
    uids
}

fn followed(site: &Site, running: &Running) -> Vec<u8> {
    site.verify(running);
    approved(site, "validator/approvals.json")
}

#[test]
fn a_hold_takes_the_approval_out_of_the_owners_own_file_and_loses_no_signature() {
    let site = with_signed_award();
    let signed = read_json(&site, OWN)["approvals"][0].clone();
    site.owner("review hold 1", "a doubt").expect(0, "");
    assert_eq!(approved(&site, OWN), [9]);
    site.owner("backup backup", "").expect(0, "");
    assert!(site.path("backup/approvals.kept.json").exists());

    sign(&site, 1);
    assert_doctor_fails(&site, "approvals", "approves an award that is on hold");
    site.owner("export-state --to out", "").expect(0, "");
    assert_eq!(approved(&site, OWN), [9]);

    let running = site.start();
    std::thread::scope(|scope| {
        scope.spawn(|| (10..20).for_each(|uid| sign(&site, uid)));
        for verdict in ["clear", "hold", "clear", "hold"] {
            let line = format!("review {verdict} 1");
            site.owner(&line, "why").expect(0, "");
        }
    });
    sign(&site, 1);
    let others = Vec::from_iter(9..20);
    eventually("the hold", || {
        (approved(&site, OWN) == others).then_some(())
    });
    assert_eq!(running.terminate(), Some(0));

    site.owner("review clear 1", "all is well").expect(0, "");
    let file = read_json(&site, OWN);
    assert!(file["approvals"].as_array().unwrap().contains(&signed));
    assert!(approved(&site, OWN).ends_with(&others));
    assert!(diagnosis(&site, "approvals").starts_with("ok"));
}

#[test]
fn a_lost_or_truncated_file_neither_pays_a_held_award_nor_ends_other_pay() {
    let site = with_signed_award();
    let running = site.start();
    assert_eq!(followed(&site, &running), [1, 9]);
    assert_eq!(running.terminate(), Some(0));

    let whole = fs::read(site.path(OWN)).unwrap();
    fs::write(site.path(OWN), &whole[..whole.len() / 2]).unwrap();
    assert_doctor_fails(&site, "approvals", "is malformed");
    let mut running = site.start();
    running.wait_for_log("is malformed");
    assert_eq!(followed(&site, &running), [1, 9]);
    site.owner("review hold 1", "a doubt")
        .expect(0, "malformed");
    running.wait_for("/v1/remote/approvals.json", |file| {
        file["approvals"][1].is_null()
    });
    assert_eq!(followed(&site, &running), [9]);

    fs::remove_file(site.path(OWN)).unwrap();
    running.wait_for_log("wrote its last version again");
    assert_eq!(approved(&site, OWN), [9]);
    assert_eq!(running.terminate(), Some(0));
    fs::remove_file(site.path(OWN)).unwrap();
    assert_doctor_fails(&site, "approvals", "is missing");

    // With nothing to go by, the hold wins.
    fs::remove_file(site.path("approvals.kept.json")).unwrap();
    let mut running = site.start();
    running.wait_for_log("followers are sent an empty one");
    assert_eq!(followed(&site, &running), [0; 0]);
}

#[test]
fn doctor_finds_a_damaged_file_of_held_signatures() {
    let site = with_signed_award();
    site.owner("review hold 1", "a doubt").expect(0, "");
    let kept = site.path("approvals.kept.json");
    let whole = fs::read(&kept).unwrap();
    fs::write(&kept, &whole[..whole.len() / 2]).unwrap();
    assert_doctor_fails(&site, "approvals", "approvals.kept.json");
    fs::write(&kept, whole).unwrap();
    assert!(diagnosis(&site, "approvals").starts_with("ok"));
}
