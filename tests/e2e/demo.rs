//! `reax-worker demo`, with neither the Hub nor Docker to be had.

use jiff::Timestamp;

use crate::support::*;

#[test]
fn offline_and_without_docker_the_demo_says_so_crowns_a_sample_and_keeps_serving() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = worker();
    command
        .args(["demo", "--listen", "127.0.0.1:0"])
        .env("HF_HOME", dir.path());
    command.env(
        "DOCKER_HOST",
        format!("unix://{}/absent.sock", dir.path().display()),
    );
    let mut demo = Running::start(&mut command, dir.path().join("log"));
    demo.wait_for_log("Serving until Ctrl-C");

    let log = demo.log();
    for line in [
        "uses the process sandbox",
        "leaving out HuggingFaceTB",
        "enters the model",
        "on its confirmation draw",
        "The title goes to UID",
        "Champion: UID",
    ] {
        assert!(log.contains(line), "{log}");
    }
    let champion = demo.get("/v1/state")["champion"]["holders"][0]["model"].to_string();
    assert!(champion.contains("sample-"), "{champion}");
    assert_eq!(demo.terminate(), Some(0));
}

#[test]
fn with_docker_the_demo_measures_an_engine_too_and_its_log_passes_the_audit() {
    if !has_docker() {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    // There is a session for each day until the slot, so the demo starts on the eve of one.
    let eve: Timestamp = "2030-01-06T20:00Z".parse().unwrap();
    let offset = dir.path().join("clock");
    std::fs::write(
        &offset,
        eve.duration_since(Timestamp::now()).as_secs().to_string(),
    )
    .unwrap();
    let worker_on_the_eve = || {
        let mut command = worker();
        command.env("LD_PRELOAD", library("clock.c"));
        command.env("CLOCK_OFFSET_FILE", &offset);
        command.env("CLOCK_JUMP_FILE", dir.path().join("jump"));
        command
    };
    let mut command = worker_on_the_eve();
    command.args(["demo", "--offline", "--listen", "127.0.0.1:0"]);
    let mut demo = Running::start(&mut command, dir.path().join("log"));
    demo.wait_while_it_logs("Serving until Ctrl-C");
    demo.wait_for_log("begins session");
    let has_both =
        |event: &serde_json::Value| event["session"]["parts"].as_array().map(Vec::len) == Some(2);
    let sessions = demo.get("/v1/measurements");
    assert!(
        sessions["items"].as_array().unwrap().iter().any(has_both),
        "{}",
        demo.log()
    );
    assert_eq!(demo.get("/v1/shares")["paid"][0]["reason"], "champion");
    assert!(
        http(&demo.address, "GET", "/")
            .1
            .contains("Speed-ups of the fastest engines")
    );
    run(worker_on_the_eve().args(["audit", "--url", &format!("http://{}", demo.address)]))
        .expect(0, "");
    assert_eq!(demo.terminate(), Some(0));
}
