//! `doctor` starts GPU containers, and shows why one fails.

use reax_rules::model::SandboxKind;
use serde_json::Value;

use super::*;
use crate::support::arena::Arena;

fn check(ran: &Ran, name: &str) -> Value {
    ran.json()
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .unwrap()
        .clone()
}

#[track_caller]
fn assert_check(ran: &Ran, name: &str, status: &str, in_detail: &str) {
    let check = check(ran, name);
    let has_detail = check["detail"].as_str().unwrap().contains(in_detail);
    assert!(check["status"] == status && has_detail, "{check}");
}

#[test]
fn a_model_answers_on_the_gpu_under_each_runtime_or_the_cause_is_shown() {
    let Some(Arena {
        mut site,
        registry: _registry,
        ..
    }) = Arena::on(Some("card"))
    else {
        return;
    };
    let driver = Driver::of(&mut site);
    let runtimes = ["runc", "io.containerd.runc.v2"];
    site.set("sandbox", "runtime", runtimes[0]);
    site.set("engine", "runtime", runtimes[1]);
    site.set("sandbox", "memory_mib", 1024);
    site.set("engine", "memory_mib", 512);
    let mut doctor = site.command(&["doctor", "--json"]);
    driver.host_with_nvml(&mut doctor, "card");

    let ran = run(&mut doctor).expect(0, "");
    assert_check(&ran, "sandbox", "ok", FIRST_CARD);
    assert_check(&ran, "engine_gpu", "ok", runtimes[1]);
    assert_check(&ran, "memory", "ok", "enough");
    let created = driver.toolkit.as_ref().unwrap().created();
    let answers = created.iter().filter(|config| config["Cmd"][0] == "answer");
    let used: Vec<_> = answers
        .map(|config| &config["HostConfig"]["Runtime"])
        .collect();
    assert_eq!(used, runtimes);

    driver.configure(WRONG.setting);
    let ran = run(&mut doctor).expect(1, "");
    assert_check(&ran, "sandbox", "failed", WRONG.cause);
    assert_check(&ran, "engine_gpu", "failed", WRONG.cause);

    if !has_real_driver() {
        let without_toolkit = doctor
            .env_remove("DOCKER_HOST")
            .envs(std::env::var_os("DOCKER_HOST").map(|host| ("DOCKER_HOST", host)));
        let ran = run(without_toolkit).expect(1, "");
        assert_check(&ran, "sandbox", "failed", "container toolkit");
        assert_check(&ran, "engine_gpu", "failed", "container toolkit");
    }
}

#[test]
fn too_little_memory_fails_a_gpu_host_and_is_a_warning_on_the_cpu() {
    let mut site = Site::new(SandboxKind::Process);
    site.set("sandbox", "memory_mib", 1 << 30);
    let ran = run(&mut site.command(&["doctor", "--json"])).expect(0, "");
    assert_check(&ran, "memory", "warning", "sandbox.memory_mib");

    let driver = Driver::of(&mut site);
    driver.configure(ALL_THREADS);
    let ran = run(driver.host_with_nvml(&mut site.command(&["doctor", "--json"]), "card"));
    assert_check(&ran, "memory", "failed", "sandbox.memory_mib");
    assert_check(&ran.expect(1, "1 of"), "sandbox", "ok", FIRST_CARD);
}
