//! Replacing the signing key: by the key itself, and after its theft by the approval key.

use std::fs;

use ed25519_dalek::SigningKey;
use reax_rules::audit::Handover;
use reax_rules::model::SandboxKind;
use reax_store::KeyChange;
use reax_worker::config::paths;
use serde_json::{Value, json};

use crate::support::forger::{Forger, log_entries};
use crate::support::*;

fn public_key(site: &Site) -> String {
    site.status()["public_key"].as_str().unwrap().into()
}

/// Runs `follow --once` or `audit` against the site's worker.
fn visit(site: &Site, command: &[&str], key: &str) -> Ran {
    let mut running = site.start();
    running.wait_for("/v1/state", |state| state["activity"] == "idle");
    running.wait_for_log("serving");
    let url = format!("http://{}", running.address);
    let approval_key = site.config().remote.approval_key;
    run(worker()
        .args(command)
        .args(["--url", &url, "--key", key])
        .env("REAX_AWARD_APPROVAL_PUBKEY", approval_key)
        .env("REAX_COMPETITIONS_STATE_DIR", site.path("validator")))
}

fn follow(site: &Site, key: &str) -> Ran {
    visit(site, &["follow", "--once"], key)
}

fn copies_of_the_log(site: &Site) -> Vec<String> {
    let names = fs::read_dir(site.path("validator"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let copies = names.filter(|path| path.extension().is_some_and(|suffix| suffix == "jsonl"));
    copies
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

fn with_a_draw() -> Site {
    let mut site = Site::new(SandboxKind::Process);
    site.make_owner_key();
    site.enter(1, "expert");
    site.run_once().expect(0, "");
    site
}

#[test]
fn validators_keep_the_log_through_two_changes_of_the_key_and_may_name_any_of_the_three() {
    let mut site = with_a_draw();
    let mut keys = vec![public_key(&site)];
    follow(&site, &keys[0]).expect(0, "");
    site.owner("backup old", "").expect(0, "");
    let running = site.start();
    site.owner("key replace", "")
        .expect(1, "stop the worker first");
    drop(running);
    for uid in [2, 3] {
        site.owner("key replace", "").expect(0, "");
        keys.push(public_key(&site));
        site.enter(uid, "novice");
        site.run_once().expect(0, "");
    }
    assert!(keys[0] != keys[1] && keys[1] != keys[2]);
    let own_log = || vec![fs::read_to_string(site.path("signed-log.jsonl")).unwrap()];
    for key in [&keys[0], &keys[1], &keys[2], &keys[0]] {
        follow(&site, key).expect(0, "");
        assert!(copies_of_the_log(&site) == own_log());
    }
    for key in &keys {
        let report = visit(&site, &["audit", "--json"], key).expect(0, "").json();
        assert_eq!(
            (&report["key"], &report["tally"]["key_changes"]),
            (&json!(keys[2]), &json!(2))
        );
    }
    let stranger = hex::encode(SigningKey::from_bytes(&[9; 32]).verifying_key());
    visit(&site, &["audit"], &stranger).expect(1, "signature is not this key's");
    assert!(!site.owner("doctor", "").stdout.contains("FAIL"));

    // A backup from before the changes catches up with the present key only.
    let catch_up = "catch-up --log signed-log.jsonl --config old/worker.toml";
    let in_old = || {
        run(worker()
            .args(catch_up.split(' '))
            .current_dir(site.path("")))
    };
    fs::remove_dir_all(site.path("old/models")).unwrap();
    std::os::unix::fs::symlink(site.path("models"), site.path("old/models")).unwrap();
    in_old().expect(2, "it replaces the signing key");
    fs::copy(
        site.config().signing_key_path(),
        site.path("old")
            .join(site.config().signing_key_path().file_name().unwrap()),
    )
    .unwrap();
    in_old().expect(0, "");
}

#[test]
fn a_kill_between_the_keys_file_and_the_log_loses_neither() {
    let site = with_a_draw();
    let first = public_key(&site);
    let config = site.config();
    let mut signer = paths::read_signer(&config).unwrap();
    let next = paths::next_signing_key(&config).unwrap();
    let handover = Handover::signed(
        signer.key.verifying_key(),
        next.verifying_key(),
        0,
        &signer.key,
    );
    let after = site.store().log_length().unwrap() as u64;
    signer.key = next;
    signer.changes.push(KeyChange { after, handover });
    paths::write_signer(&config, &signer).unwrap();
    follow(&site, &first).expect(0, "");
    site.owner("key replace", "").expect(0, "");
    assert!(paths::read_signer(&config).unwrap().key != signer.key);
    follow(&site, &first).expect(0, "");
}

#[test]
fn after_a_theft_only_the_approval_key_brings_validators_back_and_the_thief_cannot_undo_that() {
    let mut site = with_a_draw();
    let stolen = public_key(&site);
    let thief = Forger::of(&site);
    let mut forged = log_entries(&site);
    let mut pool = forged
        .iter()
        .find(|entry| entry["record"]["pool"].is_object())
        .unwrap()
        .clone();
    pool["record"]["pool"]["version"] = "the thief's".into();
    forged.extend(vec![pool; 12]);
    thief.serve(&forged);
    thief.follow(&site.path("validator")).expect(0, "");

    site.enter(2, "novice");
    site.run_once().expect(0, "");
    follow(&site, &stolen).expect(1, "a rollback");
    site.owner("key replace", "").expect(0, "");
    follow(&site, &stolen).expect(1, "signature is not this key's");

    let prepared = site.owner("key prepare", "").expect(0, "").stdout;
    assert_eq!(site.owner("key prepare", "").stdout, prepared);
    let authorise = |key: &str| {
        let words = prepared
            .split_whitespace()
            .skip(1)
            .map(|word| word.replace("owner.pem", key));
        let line = run(worker().args(words).current_dir(site.path("")))
            .expect(0, "")
            .stdout;
        site.owner(&format!("key replace --authorisation {}", line.trim()), "")
    };
    run(worker()
        .args(["approve", "keygen", "--out"])
        .arg(site.path("other.pem")))
    .expect(0, "");
    authorise("other.pem").expect(1, "has not authorised");
    authorise("owner.pem").expect(0, "");
    follow(&site, &stolen).expect(0, "has authorised a new key on another log");
    assert!(
        copies_of_the_log(&site) == [fs::read_to_string(site.path("signed-log.jsonl")).unwrap()]
    );

    forged.extend(forged[forged.len() - 12..].to_vec());
    thief.serve(&forged);
    thief
        .follow(&site.path("validator"))
        .expect(1, "signature is not this key's");
    follow(&site, &stolen).expect(0, "");
}

#[test]
fn a_handover_that_no_trusted_key_has_signed_is_refused() {
    let site = with_a_draw();
    let forger = Forger::of(&site);
    let intruder = SigningKey::from_bytes(&[9; 32]);
    let honest = log_entries(&site);
    let (lines, _) = forger::signed_anew(&forger.key, &honest);
    let [present, new] = [&forger.key, &intruder].map(SigningKey::verifying_key);
    for (handover, defect) in [
        (
            Handover::signed(present, new, 0, &intruder),
            "has authorised its new key",
        ),
        (
            Handover::signed(new, new, 0, &intruder),
            "another key than the worker's",
        ),
        (
            Handover::signed(present, present, 0, &forger.key),
            "has not signed it",
        ),
    ] {
        let entry: Value = json!({"at": honest[0]["at"], "record": {"key": handover}});
        let (mut theirs, _) =
            forger::signed_anew(&intruder, &[honest.clone(), vec![entry]].concat());
        forger.serve_lines(&[lines.clone(), Vec::from_iter(theirs.pop())].concat());
        forger.audit(&[]).expect(1, defect);
    }
}

#[test]
fn the_sample_of_a_replaced_keys_file_still_opens() {
    let site = Site::new(SandboxKind::Process);
    let config = site.config();
    fs::write(
        config.signing_key_path(),
        fs::read(repo_path("tests/stores/signing-key-after-change")).unwrap(),
    )
    .unwrap();
    let signer = paths::read_signer(&config).unwrap();
    assert!(
        signer.changes[0]
            .handover
            .holds(&signer.key.verifying_key())
    );
    assert_eq!(
        *signer.keyring().first(),
        SigningKey::from_bytes(&[1; 32]).verifying_key()
    );
    site.run_once()
        .expect(1, "the signing key was replaced after entry");
}
