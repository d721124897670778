//! `approve` beside a worker: `list`, `revoke`, `auto`, and the check of what is signed.

use std::fs;

use reax_jobs::model::samples;
use reax_rules::Hotkey;
use serde_json::Value;

use super::with_champion;
use crate::support::*;

fn standings(site: &Site) -> Vec<Value> {
    let listed = site.owner("approve list --json", "").expect(0, "").json();
    let rows = listed.as_array().unwrap().iter();
    rows.map(|row| row["standing"].clone()).collect()
}

/// For the commands that take no config.
fn approve(site: &Site, line: &str) {
    run(site
        .worker()
        .arg("approve")
        .args(line.split(' '))
        .current_dir(site.path("")))
    .expect(0, "");
}

fn sign(site: &Site, uid: u8, more: &str) {
    let entry = site.entry(uid);
    let [hotkey, model] = ["hotkey", "model"].map(|field| entry[field].as_str().unwrap());
    let award = format!("--hotkey {hotkey} --submission {model} {more}");
    approve(site, &format!("sign --approvals approvals.json {award}"));
}

#[test]
fn a_revocation_reaches_a_follower_and_no_copy_brings_the_approval_back() {
    let (site, _) = with_champion(Site::make_owner_key);
    assert!(
        site.owner("approve list", "")
            .expect(0, "")
            .stdout
            .contains("no approval")
    );
    site.owner("approve revoke 1", "")
        .expect(1, "has no approval");
    sign(&site, 1, "--key owner.pem --track generalist");
    let running = site.start();
    let followed = || {
        site.verify(&running);
        fs::read_to_string(site.path("validator/approvals.json")).unwrap()
    };
    running.wait_for("/v1/shares", |shares| {
        shares["paid"][0]["reason"] == "champion"
    });
    assert!(followed().contains("generalist"));
    assert!(
        site.owner("approve list", "")
            .stdout
            .starts_with("valid     UID 1    generalist")
    );

    let signed = fs::read(site.path("approvals.json")).unwrap();
    site.owner("approve revoke 1", "")
        .expect(0, "")
        .says("UID 1 is no longer paid");
    running.wait_for("/v1/remote/approvals.json", |file| {
        file["approvals"][0].is_null()
    });
    assert!(!followed().contains("generalist"));
    assert_eq!(running.get("/v1/reviews")["items"][0]["status"], "revoked");
    drop(running);

    fs::write(site.path("approvals.json"), signed).unwrap();
    site.run_once().expect(0, "");
    assert_eq!(standings(&site), ["revoked"]);
    assert!(
        !fs::read_to_string(site.path("approvals.json"))
            .unwrap()
            .contains("generalist")
    );
    site.owner("review clear 1 --key owner.pem", "settled")
        .expect(0, "");
    site.owner("review", "").says("Nothing awaits");
}

#[test]
fn the_list_says_which_approvals_count_and_a_held_one_is_revoked_for_good() {
    let (site, _) = with_champion(Site::make_owner_key);
    approve(&site, "keygen --out other.pem");
    sign(&site, 1, "--key owner.pem --track mistyped --unchecked");
    sign(&site, 1, "--key other.pem --track another --unchecked");
    sign(
        &site,
        1,
        "--key owner.pem --unchecked --track brief --expires-days 0.000001",
    );
    sign(&site, 1, "--key owner.pem --track generalist");
    site.owner("review hold 1", "a question").expect(0, "");
    assert_eq!(standings(&site), ["no_entry", "bad", "expired", "held"]);

    site.owner("approve revoke 1", "").expect(0, "");
    site.owner("review clear 1", "answered").expect(0, "");
    assert_eq!(standings(&site), ["no_entry", "bad", "expired", "revoked"]);
}

#[test]
fn an_award_that_the_worker_does_not_have_is_not_signed() {
    let (site, _) = with_champion(Site::make_owner_key);
    let running = site.start();
    let elsewhere = tempfile::tempdir().unwrap();
    let url = format!("http://{}", running.address);
    let config = site.path("worker.toml");
    let places: [(_, &[&str]); 3] = [
        (site.path(""), &[]),
        (
            elsewhere.path().into(),
            &["--config", config.to_str().unwrap()],
        ),
        (elsewhere.path().into(), &["--url", &url]),
    ];
    for (folder, flags) in &places {
        let sign = |track: &str, uid: u8, name: &str| {
            let mut command = site.worker();
            command
                .args(["approve", "sign", "--track", track, "--key"])
                .arg(site.path("owner.pem"));
            command.args(["--hotkey", Hotkey::from_account(&[uid; 32]).as_str()]);
            run(command
                .args(["--submission", &model_ref(name).to_string()])
                .args(*flags)
                .current_dir(folder))
        };
        sign("generalists", 1, "uid1").expect(1, r#"is of the track "generalist""#);
        sign("generalist", 2, "uid1").expect(1, "no entry of that hotkey");
        sign("generalist", 1, "uid2").expect(1, "has not committed miner/uid2");
        sign("generalist", 1, "uid1")
            .expect(0, "")
            .says("signature");
    }
}

#[test]
fn only_an_award_without_a_concern_a_hold_or_a_revocation_is_signed_automatically() {
    let (mut site, _) = with_champion(|site| {
        site.make_owner_key();
        site.set_rule("score", "gap_floor", 100.0);
    });
    let signs = |site: &Site| {
        let ran = site.owner("approve auto --once --key owner.pem", "");
        ran.expect(0, "").stdout.contains("approved")
    };
    approve(&site, "keygen --out other.pem");
    site.owner("approve auto --key other.pem", "")
        .expect(2, "would not count");
    assert!(!signs(&site), "it was not compared with an official base");

    site.owner("review clear 1", "fine").expect(0, "");
    site.owner("approve auto --once --key owner.pem", "")
        .expect(0, "left to you: official base: none is set");

    site.owner("review hold 1", "a question").expect(0, "");
    samples::write("novice", &site.model_dir("official")).unwrap();
    site.set("models", "official_base", model_ref("official").to_string());
    site.run_once().expect(0, "");
    assert!(!signs(&site), "it is held");

    let mut command = site.command(&["approve", "auto", "--every-s", "1", "--key", "owner.pem"]);
    let mut auto = Running::spawn(command.current_dir(site.path("")), site.path("auto.log"));
    site.owner("review clear 1", "answered").expect(0, "");
    auto.wait_for_log("approved generalist");
    assert_eq!(auto.terminate(), Some(0));
    assert!(!signs(&site) && standings(&site) == ["valid"]);

    site.owner("approve revoke 1", "a complaint").expect(0, "");
    assert!(!signs(&site), "it is revoked");
    for verdict in ["hold", "clear"] {
        site.owner(&format!("review {verdict} 1"), "again")
            .expect(0, "");
    }
    assert!(!signs(&site), "it was revoked");
}

#[test]
fn a_marker_and_a_list_give_the_hold_that_a_command_does() {
    let (mut site, _) = with_champion(Site::make_owner_key);
    site.owner("review clear 1 --key owner.pem", "fine")
        .expect(0, "");
    let hotkey = Hotkey::from_account(&[1; 32]);
    let name = format!(
        "{}@{}",
        hotkey.as_str(),
        model_ref("uid1").revision.as_str()
    );
    let is_held_until_cleared = |site: &Site, reason: &str| {
        site.run_once().expect(0, "");
        site.owner("review", "").says(&format!("on hold: {reason}"));
        assert_eq!(standings(site), ["held"]);
        site.owner("review clear 1", "answered").expect(0, "");
        site.run_once().expect(0, "");
        assert_eq!(standings(site), ["valid"]);
    };
    fs::create_dir_all(site.path("review/models")).unwrap();
    fs::write(
        site.path(&format!("review/models/{name}.hold")),
        "whose data?",
    )
    .unwrap();
    let misspelt = site.path(&format!("review/models/{name}.hodl"));
    fs::write(&misspelt, "").unwrap();
    site.run_once().expect(3, "is not named HOTKEY@REVISION");
    fs::remove_file(misspelt).unwrap();
    is_held_until_cleared(&site, "whose data?");
    site.set("worker", "hold", vec![name]);
    is_held_until_cleared(&site, "by a list in the owner's config");
    assert_eq!(site.verify(&site.start())["corrections"], 0);
}
