//! `doctor`, on a cluster that is in order and on each thing that can be wrong with one.

use std::fs;

use reax_rules::model::SandboxKind;
use serde_json::Value;

use super::cluster::*;
use crate::support::*;

const CHECKS: [&str; 4] = [
    "cluster_rights",
    "cluster_isolation",
    "cluster_volume",
    "cluster_gpus",
];

fn checks(site: &Site) -> [Value; 4] {
    let report = site.owner("doctor --json", "").json();
    let all = report.as_array().unwrap();
    CHECKS.map(|name| {
        all.iter()
            .find(|check| check["name"] == name)
            .unwrap()
            .clone()
    })
}

/// The checks before it pass, and those after it are skipped.
#[track_caller]
fn assert_fails(site: &Site, name: &str, detail: &str, remedy: &str) {
    let checks = checks(site);
    let place = CHECKS.iter().position(|other| *other == name).unwrap();
    let has = |field: &str, text| {
        checks[place][field]
            .as_str()
            .is_some_and(|all| all.contains(text))
    };
    assert!(
        has("status", "failed") && has("detail", detail) && has("remedy", remedy),
        "{checks:#?}"
    );
    assert!(
        checks[..place].iter().all(|check| check["status"] == "ok"),
        "{checks:#?}"
    );
    assert!(
        checks[place + 1..]
            .iter()
            .all(|check| check["status"] == "skipped")
    );
}

fn new_site() -> Site {
    let mut site = Site::new(SandboxKind::Docker);
    move_to_cluster(&mut site);
    set_in_cluster(&mut site, "schedule_s", 5);
    site
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn it_passes_a_sound_cluster_and_names_a_node_without_a_free_gpu() {
    let mut site = new_site();
    use_stand_in_gpu(&mut site);
    let sound = checks(&site);
    assert!(
        sound.iter().all(|check| check["status"] == "ok"),
        "{sound:#?}"
    );

    let offer = |gpus: u8| {
        let counts = format!(r#"{{"nvidia.com/gpu":"{gpus}"}}"#);
        let patch = format!(r#"{{"status":{{"capacity":{counts},"allocatable":{counts}}}}}"#);
        kubectl(&format!(
            "patch node {NODE} --subresource status --type merge --patch {patch}"
        ))
        .expect(0, "");
    };
    offer(0);
    let result = std::panic::catch_unwind(|| {
        assert_fails(
            &site,
            "cluster_gpus",
            "Insufficient nvidia.com/gpu",
            "device plugin",
        );
    });
    offer(2);
    result.unwrap();
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn it_names_a_missing_right_a_missing_image_a_missing_volume_and_a_job_that_is_not_isolated() {
    let mut site = new_site();
    set_in_cluster(&mut site, "namespace", "default");
    assert_fails(
        &site,
        "cluster_rights",
        "may not create jobs, list jobs",
        "kubernetes.yaml",
    );
    set_in_cluster(&mut site, "namespace", "reax");

    set_in_cluster(&mut site, "claim", "other");
    assert_fails(&site, "cluster_volume", "not found", "bind the claim");
    // The name is of this namespace's own loopback, on which no registry listens.
    site.set("sandbox", "image", "localhost:1/absent:1");
    assert_fails(&site, "cluster_isolation", "ImagePullBackOff", "push");
    fs::write(site.path("kubeconfig"), "clusters: 7").unwrap();
    set_in_cluster(&mut site, "kubeconfig", "kubeconfig");
    assert_fails(&site, "cluster_rights", "credentials", "kubectl");

    let mut open = Site::new(SandboxKind::Docker);
    open.misbehave("open-probe.sh");
    move_to_cluster(&mut open);
    assert_fails(
        &open,
        "cluster_isolation",
        "can open a TCP socket",
        "Landlock",
    );
}
