//! `doctor`: each check passes on a sound machine, and fails with a remedy on one that is not.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use reax_rules::model::SandboxKind;

use crate::support::arena::Arena;
use crate::support::mock_hub::MockHub;
use crate::support::mock_node::MockNode;
use crate::support::*;

/// The names of the checks with this status.
#[track_caller]
fn checks(ran: &Ran, status: &str) -> String {
    let all = ran.json();
    let found: Vec<_> = all
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["status"] == status)
        .collect();
    assert!(status != "failed" || found.iter().all(|check| check["remedy"].is_string()));
    assert_eq!(
        ran.code == 1,
        all.to_string().contains(r#""status":"failed""#)
    );
    found
        .iter()
        .map(|check| check["name"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

fn doctor(site: &Site) -> Command {
    site.command(&["doctor", "--json"])
}

#[test]
fn the_generalist_track_is_checked_beside_a_running_worker() {
    let mut site = Site::new(SandboxKind::Process);
    site.set("sandbox", "memory_mib", 1024);
    let hub = MockHub::serving(model_ref("known"), site.model_dir("base"));
    let node = MockNode::with_uids(2);
    site.set("models", "hub", true);
    site.set("models", "min_free_gib", 0);
    site.set("models", "hub_endpoint", hub.url.as_str());
    site.set(
        "models",
        "known_bases",
        vec![model_ref("known").to_string()],
    );
    site.set("chain", "endpoints", vec![node.url.as_str()]);
    let running = site.start();
    running.wait_for("/v1/state", |state| state["block"].is_u64());
    let ran = run(&mut doctor(&site)).expect(0, "");
    assert_eq!(
        checks(&ran, "ok")
            .replace(" disk", "")
            .replace(" clock", ""),
        "keys store sandbox memory pool runway rulebook chain hub"
    );
    drop(running);

    fs::set_permissions(
        site.path("pools/v51.T.jsonl"),
        fs::Permissions::from_mode(0o644),
    )
    .unwrap();
    site.set("sandbox", "runner", "absent");
    site.set("sandbox", "device", "cuda");
    site.set("engine", "gpu", "99");
    site.set("models", "min_free_gib", 1e9);
    site.set("models", "hub_endpoint", NO_HUB);
    site.set_time(Timestamp::now() - SignedDuration::from_hours(1));
    assert_eq!(
        checks(&run(&mut doctor(&site)), "failed"),
        "gpu sandbox disk clock pool chain hub"
    );
    site.owner("doctor", "")
        .expect(1, "7 of 20 checks failed")
        .says("chmod")
        .says("remedy: turn on time");
}

#[test]
fn a_pool_that_is_nearly_dry_is_a_warning_and_exposed_keys_are_a_failure() {
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("draw", "v5_use_limit", 1);
    site.set_rule("draw", "t_items", 200);
    assert!(checks(&run(&mut doctor(&site)), "warning").ends_with("runway chain"));
    site.set_rule("draw", "t_items", 5000);
    fs::set_permissions(site.path("secret"), fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(checks(&run(&mut doctor(&site)), "failed"), "keys runway");
    fs::write(
        site.path("store.sqlite"),
        "no database, and long enough to be read as a header",
    )
    .unwrap();
    assert_eq!(checks(&run(&mut doctor(&site)), "failed"), "keys store");
}

#[test]
fn docker_and_the_engine_track_are_checked() {
    let Some(Arena {
        mut site,
        reference,
        registry: _registry,
        ..
    }) = Arena::on(Some("card"))
    else {
        return;
    };
    site.set("engine", "memory_mib", 512);
    install_library("nvml.c", &site.path("libnvidia-ml.so.1"));
    let with_card = |site: &Site, card: &str| {
        let mut command = doctor(site);
        run(command
            .env("LD_LIBRARY_PATH", site.path(""))
            .env("FAKE_GPU", card)
            .env("FAKE_GPU_EVENT", ""))
    };
    assert!(checks(&with_card(&site, "card|0"), "warning").contains("references"));
    run(Command::new("docker").args(["pull", &reference.to_string()])).expect(0, "");
    let ok = checks(&with_card(&site, "card|0").expect(0, ""), "ok");
    assert!(
        ok.starts_with("keys store docker runtime gpu sandbox")
            && ok.contains("snapshots references pins"),
        "{ok}"
    );

    let mut without_docker = doctor(&site);
    without_docker.env(
        "DOCKER_HOST",
        format!("unix://{}", site.path("absent").display()),
    );
    assert!(checks(&run(&mut without_docker), "failed").starts_with("docker gpu sandbox"));

    // The published track needs all that this machine lacks.
    site.set_rule("engine", "title", toml::toml! { track = "dm-all" });
    site.set("engine", "pull", false);
    site.set("engine", "runtime", "absent");
    assert_eq!(
        checks(&with_card(&site, "card|0"), "failed"),
        "runtime gpu snapshots references pins holdout"
    );
}
