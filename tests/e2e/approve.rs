//! `approve`, against signatures that upstream's tool made.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ran, run, worker};

const HOTKEY: &str = "5F2Bpe6KYfugF24F3a9p7P7A14KtB8NuMEeYmi9fLFBWXW4K";
const MODEL: &str = "reax-submission-df/sn92-df-r5@c352a027798afa04ae1414c4185c39f648ddb10e";

/// One that the subnet's owner published.
fn genuine() -> Value {
    json!({
        "payload": {
            "track_id": "demand_forecasting",
            "submission_id": MODEL,
            "hotkey": HOTKEY,
            "expires_at": null,
            "approved_at": 1_792_399_276,
        },
        "signature": "16f7e88606c396e3190d209e3bd2251c6059e169f24d774d75eff2e3a6e882b3\
                      76ef89502b35f72970972586a01a324064e36994a6a49d14d51f1100ff979400",
    })
}

fn approve(dir: &Path, args: &str) -> Ran {
    run(worker()
        .current_dir(dir)
        .arg("approve")
        .args(args.split(' ')))
}

fn sign(dir: &Path, key: &str, more: &str) -> Ran {
    approve(
        dir,
        &format!("sign --key {key} --track generalist --hotkey {HOTKEY} {more}"),
    )
}

#[test]
fn the_owners_genuine_approval_verifies_and_each_altered_one_fails_alone() {
    let dir = TempDir::new().unwrap();
    let verify = |entries: &[Value]| {
        let text = format!(
            "\u{feff}{:#}\n\n",
            json!({ "version": 1, "approvals": entries })
        );
        fs::write(dir.path().join("a.json"), text.replace('\n', "\r\n")).unwrap();
        approve(dir.path(), "verify --approvals a.json")
    };
    assert!(verify(&[genuine()]).expect(0, "").stdout.starts_with("OK"));

    let mut entries = vec![genuine(); 5];
    entries[0]["payload"]["track_id"] = "generalist".into();
    entries[1]["payload"]["note"] = "more".into();
    entries[2]["payload"]
        .as_object_mut()
        .unwrap()
        .remove("expires_at");
    entries[3]["signature"] = genuine()["signature"]
        .as_str()
        .unwrap()
        .to_uppercase()
        .into();
    let stdout = verify(&entries).expect(1, "4 of 5").stdout.clone();
    assert_eq!(
        stdout.lines().map(|line| &line[..3]).collect::<String>(),
        "BADBADBADBADOK "
    );
}

#[test]
fn a_new_key_signs_into_a_file_that_keeps_what_it_had() {
    let dir = TempDir::new().unwrap();
    let dir = dir.path();
    let file = dir.join("a.json");
    let public = approve(dir, "keygen --out key")
        .expect(0, "")
        .stdout
        .trim()
        .to_owned();
    assert_eq!(
        dir.join("key").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    approve(dir, "keygen --out key").expect(1, "never replaced");

    sign(
        dir,
        "key",
        &format!("--submission {MODEL} --approvals a.json"),
    )
    .expect(0, "");
    let image = format!("--submission sha256:{} --approvals a.json", "a".repeat(64));
    sign(dir, "key", &format!("{image} --expires-days 2")).expect(0, "");
    let verified = approve(dir, &format!("verify --approvals a.json --pubkey {public}"));
    assert_eq!(verified.expect(0, "").stdout.lines().count(), 2);
    approve(dir, "verify --approvals a.json").expect(1, "2 of 2");
    let saved: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let time = |key: &str| saved["approvals"][1]["payload"][key].as_i64().unwrap();
    assert_eq!(time("expires_at") - time("approved_at"), 2 * 86_400);

    sign(dir, "key", "--submission owner/name@main").expect(2, "--submission");
    fs::write(&file, "{ half a file").unwrap();
    sign(dir, "key", &image).expect(2, "a.json");
    assert_eq!(fs::read_to_string(&file).unwrap(), "{ half a file");
}

#[test]
fn keys_are_the_same_as_a_seed_and_to_openssl() {
    let dir = TempDir::new().unwrap();
    let dir = dir.path();
    let public = approve(dir, "keygen --out key")
        .expect(0, "")
        .stdout
        .trim()
        .to_owned();
    let der = Command::new("openssl")
        .args("pkey -in key -outform DER".split(' '))
        .current_dir(dir)
        .output();
    let der = der.unwrap().stdout;
    fs::write(
        dir.join("seed"),
        hex::encode(&der[der.len() - 32..]) + "\r\n",
    )
    .unwrap();
    sign(
        dir,
        "seed",
        &format!("--submission {MODEL} --approvals a.json"),
    )
    .expect(0, "");
    approve(dir, &format!("verify --approvals a.json --pubkey {public}")).expect(0, "");
}
