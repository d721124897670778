//! `approve list` and `approve revoke`.

use std::fs;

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

    site.owner("approve revoke 1", "").expect(0, "");
    running.wait_for("/v1/remote/approvals.json", |file| {
        file["approvals"][0].is_null()
    });
    assert!(!followed().contains("generalist"));
    drop(running);
    fs::remove_file(site.path("approvals.json")).unwrap();
    site.run_once().expect(0, "");
    assert_eq!(standings(&site), [""; 0]);
    assert!(site.owner("review", "").stdout.contains("award"));
}

#[test]
fn the_list_says_which_approvals_count_and_a_held_one_is_revoked_for_good() {
    let (site, _) = with_champion(Site::make_owner_key);
    approve(&site, "keygen --out other.pem");
    sign(&site, 1, "--key owner.pem --track mistyped");
    sign(&site, 1, "--key other.pem --track another");
    sign(
        &site,
        1,
        "--key owner.pem --track brief --expires-days 0.000001",
    );
    sign(&site, 1, "--key owner.pem --track generalist");
    site.owner("review hold 1", "a question").expect(0, "");
    assert_eq!(standings(&site), ["no_entry", "bad", "expired", "held"]);

    let whole = fs::read(site.path("approvals.json")).unwrap();
    fs::write(site.path("approvals.json"), "{").unwrap();
    site.owner("approve revoke 1", "").expect(3, "is malformed");
    fs::write(site.path("approvals.json"), whole).unwrap();
    site.owner("approve revoke 1", "").expect(0, "");
    site.owner("review clear 1", "answered").expect(0, "");
    assert_eq!(standings(&site), ["no_entry", "bad", "expired"]);
}
