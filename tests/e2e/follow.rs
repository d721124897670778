//! The validators' files, from the worker's folder and API to the folder that `follow` keeps.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use ed25519_dalek::SigningKey;
use reax_rules::approval::ApprovalFile;
use reax_rules::model::SandboxKind;
use reax_store::Head;
use reax_worker::publish::{Signed, Stamp};
use serde_json::{Value, json};

use crate::support::mock_site::{MockSite, response};
use crate::support::*;

const MODELS: &str = "spec-state.json";
const ROUTE: &str = "/v1/remote/spec-state.json";

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn public_key(worker: u8) -> String {
    hex::encode(SigningKey::from_bytes(&[worker; 32]).verifying_key())
}

/// A worker's reply with a file whose champion has this key.
fn signed(worker: u8, champion: &str, saved_at: i64, log_length: u64) -> Vec<u8> {
    let hotkey = reax_rules::Hotkey::from_account(&[0; 32]);
    let entry = json!({
        "key": champion, "uid": 1, "hotkey": hotkey, "coldkey": hotkey, "track_id": "generalist", "repo": "a/b",
        "revision": "", "first_seen_block": 1, "first_seen_ts": saved_at, "status": "champion",
    });
    let track = json!({"champion": champion, "submissions": {champion: entry}});
    let body =
        json!({"version": 1, "saved_at": saved_at, "by": worker, "tracks": {"generalist": track}});
    let stamp = Stamp {
        saved_at,
        log: Head {
            length: log_length,
            ..Head::default()
        },
    };
    let signed = Signed::new(
        &SigningKey::from_bytes(&[worker; 32]),
        MODELS,
        body.to_string().into(),
        stamp,
    );
    response(200, &signed.headers(), &signed.body)
}

fn follow(dir: &Path, workers: &[(&str, String)]) -> Command {
    let mut command = worker();
    command.arg("follow").arg("--state-dir").arg(dir);
    command.args(
        workers
            .iter()
            .flat_map(|(url, key)| ["--url", url, "--key", key]),
    );
    command
}

/// For the files of [`signed`], which have no log behind them.
fn follow_unaudited(dir: &Path, workers: &[(&str, String)]) -> Command {
    let mut command = follow(dir, workers);
    command.arg("--no-audit");
    command
}

#[test]
fn the_files_beat_during_an_evaluation_and_reach_a_validator_with_the_approvals() {
    let mut site = Site::new(SandboxKind::Process);
    let dir = tempfile::tempdir().unwrap();
    site.misbehave("moody.sh");
    site.set("remote", "heartbeat_s", 1);
    site.set("api", "token_file", "token");
    fs::write(site.path("token"), "\u{feff}s3cret\r\n").unwrap();
    fs::write(
        site.path("approvals.json"),
        r#"{"version": 1, "approvals": []}"#,
    )
    .unwrap();
    fs::write(site.enter(1, "expert").join("hang.json"), "{}").unwrap();
    let mut running = site.start();
    running.wait_for_log("answered in");
    let own = site.path("state").join(MODELS);
    let before = read(&own)["saved_at"].as_i64().unwrap();
    eventually("a heartbeat", || {
        (read(&own)["saved_at"].as_i64()? > before + 1).then_some(())
    });
    assert!(
        !site.path("state/engine-competition.json").exists(),
        "that track is off"
    );

    let url = format!("http://{}", running.address);
    let key = site.status()["public_key"].as_str().unwrap().into();
    let state = dir.path().join("state");
    let workers = [(url.as_str(), key)];
    run(follow(&state, &workers).arg("--once")).expect(1, "asks for a token");
    run(follow(&state, &[]).arg("--check")).expect(1, "no state file");
    run(follow(&state, &workers)
        .arg("--once")
        .arg("--token-file")
        .arg(site.path("token")))
    .expect(0, "");
    assert_eq!(read(&state.join(MODELS))["tracks"], read(&own)["tracks"]);
    assert_eq!(read(&state.join("approvals.json"))["version"], 1);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [&state, &state.join(MODELS), &own].map(|path| mode(path)),
        [0o755, 0o644, 0o644]
    );
    let check = || run(follow(&state, &[]).arg("--check"));
    assert!(check().expect(0, "").stdout.contains("audited up to entry"));
    fs::remove_file(state.join("approvals.json")).unwrap();
    check().expect(1, "no title is paid without the approvals");

    let own_approvals = dir.path().join("approvals/approvals.json");
    let with_variable = |workers, flags: &[&str]| {
        run(follow(&state, workers)
            .args(flags)
            .env("REAX_AWARD_APPROVALS", &own_approvals))
    };
    with_variable(
        &workers,
        &[
            "--once",
            "--token-file",
            site.path("token").to_str().unwrap(),
        ],
    )
    .expect(0, "");
    assert!(own_approvals.exists() && !state.join("approvals.json").exists());
    with_variable(&[], &["--check"]).expect(0, "");
    fs::write(
        state.join(MODELS),
        json!({"version": 1, "saved_at": now() - 3700, "tracks": {}}).to_string(),
    )
    .unwrap();
    run(follow(&state, &[]).arg("--check")).expect(1, "spec-state.json: it is stale");
}

#[test]
fn a_forged_old_stale_or_oversized_file_leaves_the_last_good_one() {
    let site = MockSite::start();
    let dir = tempfile::tempdir().unwrap();
    let now = now();
    let once = |reply: Vec<u8>| {
        site.put(ROUTE, reply);
        run(follow_unaudited(dir.path(), &[(&site.url, public_key(1))]).arg("--once"))
    };
    once(signed(1, "a", now - 4000, 5)).expect(1, "it is stale");
    once(signed(1, "a", now, 5)).expect(0, "");
    let good = fs::read(dir.path().join(MODELS)).unwrap();
    let altered = String::from_utf8(signed(1, "a", now, 5))
        .unwrap()
        .replace("\"a\"", "\"b\"");
    for (reply, cause) in [
        (signed(2, "b", now, 5), "signature"),
        (altered.into(), "signature"),
        (response(200, &[], &good), "signature"),
        (signed(1, "b", now - 1, 5), "rollback"),
        (signed(1, "b", now + 1, 4), "rollback"),
        (signed(1, "b", now + 900, 6), "ahead"),
        (
            response(200, &[], &vec![b' '; (64 << 20) + 1]),
            "over the limit",
        ),
        (
            response(302, &[("location", "/elsewhere".into())], b""),
            "302",
        ),
        (response(404, &[], b""), "no longer published"),
    ] {
        once(reply).expect(1, cause);
        assert_eq!(fs::read(dir.path().join(MODELS)).unwrap(), good, "{cause}");
    }
    once(signed(1, "b", now + 1, 6)).expect(0, "");
    assert_eq!(
        read(&dir.path().join(MODELS))["tracks"]["generalist"]["champion"],
        "b"
    );
}

#[test]
fn an_outage_has_one_warning_and_an_unchanged_file_is_not_fetched_again() {
    let site = MockSite::start();
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("log");
    site.put(ROUTE, signed(1, "a", now(), 1));
    let mut command = follow_unaudited(dir.path(), &[(&site.url, public_key(1))]);
    let mut child = command
        .args(["--interval-s", "1"])
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let polls = || {
        site.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.contains(ROUTE))
            .count()
    };
    let after_polls = |reply: Vec<u8>| {
        site.put(ROUTE, reply);
        let from = polls();
        eventually("three polls", || (polls() >= from + 3).then_some(()));
        let text = fs::read_to_string(&log).unwrap();
        (
            text.matches("WARN").count(),
            text.matches("well again").count(),
        )
    };
    eventually("the file", || {
        dir.path().join(MODELS).exists().then_some(())
    });
    assert_eq!(after_polls(response(304, &[], b"")), (0, 0));
    assert!(
        site.requests
            .lock()
            .unwrap()
            .iter()
            .any(|request| request.contains("if-none-match: \""))
    );
    assert_eq!(after_polls(response(500, &[], b"")), (1, 0));
    assert_eq!(after_polls(response(304, &[], b"")), (1, 1));
    assert_eq!(after_polls(response(500, &[], b"")), (2, 1));
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_file_is_copied_only_from_a_worker_that_a_quorum_agrees_with() {
    let sites = [(); 3].map(|()| MockSite::start());
    let dir = tempfile::tempdir().unwrap();
    let now = now();
    let workers: Vec<_> = sites
        .iter()
        .zip(1..)
        .map(|(site, worker)| (site.url.as_str(), public_key(worker)))
        .collect();
    let once = |champions: [&str; 3], flags: &[&str]| {
        for ((site, champion), worker) in sites.iter().zip(champions).zip(1..) {
            let down = response(503, &[], b"");
            site.put(
                ROUTE,
                if champion.is_empty() {
                    down
                } else {
                    signed(worker, champion, now + i64::from(worker), 1)
                },
            );
        }
        let code = run(follow_unaudited(dir.path(), &workers)
            .arg("--once")
            .args(flags))
        .code;
        let file = read(&dir.path().join(MODELS));
        (
            code,
            file["by"].as_u64().unwrap(),
            file["tracks"]["generalist"]["champion"]
                .as_str()
                .unwrap()
                .to_owned(),
        )
    };
    assert_eq!(once(["lie", "a", "a"], &[]), (0, 2, "a".into()));
    assert_eq!(once(["b", "c", "d"], &[]), (1, 2, "a".into()));
    assert_eq!(once(["b", "", ""], &[]), (1, 2, "a".into()));
    assert_eq!(once(["b", "", "b"], &["--quorum", "3"]), (1, 2, "a".into()));
    assert_eq!(once(["b", "", "b"], &[]), (0, 1, "b".into()));

    let name = "approvals.json";
    let body = json!(ApprovalFile::default()).to_string();
    let stamp = Stamp {
        saved_at: now,
        ..Stamp::default()
    };
    let approvals = Signed::new(&SigningKey::from_bytes(&[3; 32]), name, body.into(), stamp);
    let reply = response(200, &approvals.headers(), &approvals.body);
    sites[2].put(&format!("/v1/remote/{name}"), reply);
    assert_eq!(once(["b", "b", "b"], &[]).0, 0);
    assert!(
        dir.path().join(name).exists(),
        "workers without approvals outvote none"
    );
    run(follow_unaudited(dir.path(), &[workers[0].clone(), workers[0].clone()]).arg("--once"))
        .expect(2, "one vote");
}

#[test]
fn over_https_the_certificate_must_be_trusted() {
    let dir = tempfile::tempdir().unwrap();
    let openssl = |args: &str| {
        let mut command = Command::new("openssl");
        command.args(args.split(' ')).current_dir(dir.path());
        command
    };
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=worker \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    run(&mut openssl(make)).expect(0, "");
    fs::create_dir_all(dir.path().join("v1/remote")).unwrap();
    fs::write(dir.path().join(&ROUTE[1..]), signed(1, "a", now(), 1)).unwrap();
    for absent in ["engine-competition.json", "approvals.json"] {
        fs::write(
            dir.path().join("v1/remote").join(absent),
            response(404, &[], b""),
        )
        .unwrap();
    }
    let log = fs::File::create(dir.path().join("log")).unwrap();
    let mut server = openssl("s_server -HTTP -accept 127.0.0.1:0 -key key.pem -cert cert.pem");
    let mut server = server.stdout(log).stderr(Stdio::null()).spawn().unwrap();
    let url = eventually("the server to listen", || {
        let log = fs::read_to_string(dir.path().join("log")).ok()?;
        Some(format!(
            "https://{}",
            log.split_once("ACCEPT ")?.1.split_once('\n')?.0
        ))
    });
    let state = dir.path().join("state");
    let workers = [(url.as_str(), public_key(1))];
    let untrusted = run(follow_unaudited(&state, &workers).arg("--once"));
    let trusted = run(follow_unaudited(&state, &workers)
        .arg("--once")
        .env("SSL_CERT_FILE", dir.path().join("cert.pem")));
    server.kill().unwrap();
    server.wait().unwrap();
    untrusted.expect(1, "certificate");
    trusted.expect(0, "");
    assert!(state.join(MODELS).exists());
}
