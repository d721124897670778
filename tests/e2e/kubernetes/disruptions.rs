//! What the cluster can do to a job. None of it costs a miner anything.

use std::fs;

use reax_rules::model::SandboxKind;

use super::cluster::*;
use crate::support::*;

/// UID 1's run hangs.
fn with_hanging_entry() -> Site {
    let mut site = Site::new(SandboxKind::Docker);
    site.misbehave("moody.sh");
    move_to_cluster(&mut site);
    set_nodes(&mut site, &[(NODE, 1)]);
    fs::write(site.enter(1, "expert").join("hang.json"), "{}").unwrap();
    site
}

/// Starts a worker, and gives the pod in which UID 1 has been sent the draw.
fn start_hanging(site: &Site) -> (Running, String) {
    let running = site.start();
    let pod = eventually("the run", || {
        is_running("^/bin/sleep 0.1").then_some(())?;
        let pods = objects("pods").into_iter();
        let mut pods = pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let pod = pods.find(|pod| pod["spec"].to_string().contains("uid1"))?;
        Some(pod["metadata"]["name"].as_str()?.to_owned())
    });
    (running, pod)
}

#[track_caller]
fn assert_cost_nothing(site: &Site) {
    let state = site.store().state().unwrap();
    assert!(
        state
            .model
            .entries
            .values()
            .all(|entry| entry.runs.is_empty())
    );
    assert_eq!(
        site.store()
            .faults(reax_rules::model::DrawNumber(1), &model_ref("uid1"))
            .unwrap(),
        []
    );
    assert_eq!(site.status()["draws"], 1);
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_deletion_an_eviction_an_api_server_that_is_away_and_a_lost_node_are_the_hosts_faults() {
    let site = with_hanging_entry();
    let evict = |pod: &str| {
        let body = serde_json::json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        fs::write(site.path("eviction.json"), body.to_string()).unwrap();
        let file = site.path("eviction.json").display().to_string();
        kubectl(&format!(
            "create --raw /api/v1/namespaces/reax/pods/{pod}/eviction --filename {file}"
        ))
        .expect(0, "");
    };
    type Disruption<'a> = &'a dyn Fn(&str) -> Option<Outage>;
    let disruptions: [(&str, Disruption); 4] = [
        ("it was deleted", &|pod| {
            kubectl(&format!("delete pod {pod} --wait=false")).expect(0, "");
            None
        }),
        ("EvictionByEvictionAPI", &|pod| {
            evict(pod);
            None
        }),
        ("the connection to the job's pod failed", &|_| {
            Some(Outage::of("kube-apiserver"))
        }),
        ("the job's pod", &|_| Some(Outage::of("kubelet"))),
    ];
    for (cause, disrupt) in disruptions {
        let (mut running, pod) = start_hanging(&site);
        let outage = disrupt(&pod);
        let line = running.wait_for_log("host fault");
        assert!(line.contains(cause), "{line}");
        drop(running);
        drop(outage);
        assert_cost_nothing(&site);
        kubectl("delete jobs --all").expect(0, "");
        await_no_job_or_pod();
    }
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_job_that_could_not_be_deleted_is_deleted_when_the_api_server_is_back() {
    let site = with_hanging_entry();
    let (mut running, pod) = start_hanging(&site);
    let outage = Outage::of("kube-apiserver");
    running.wait_for_log("will be deleted later");
    drop(outage);
    eventually("its deletion", || {
        (kubectl(&format!("get pod {pod}")).code != 0).then_some(())
    });
    eventually("the next try", || {
        is_running("^/bin/sleep 0.1").then_some(())
    });
    assert_eq!(running.terminate(), Some(0));
    await_no_job_or_pod();
    assert_cost_nothing(&site);
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn after_a_kill_and_a_restart_no_job_or_pod_is_left() {
    let mut site = with_hanging_entry();
    drop(start_hanging(&site));
    assert_eq!(objects("jobs").len(), 1);
    site.withdraw(1);
    site.run_once().expect(0, "");
    assert_eq!(objects("jobs").len(), 0);
    await_no_job_or_pod();
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_node_that_takes_no_pod_is_left_out_and_the_other_does_the_work() {
    let mut site = Site::new(SandboxKind::Docker);
    move_to_cluster(&mut site);
    set_in_cluster(&mut site, "schedule_s", 5);
    set_nodes(&mut site, &[("absent", 1)]);
    site.enter(1, "expert");
    site.run_once().expect(3, "its pod no node");

    set_nodes(&mut site, &[("absent", 1), (NODE, 1)]);
    site.run_once().expect(3, "the card absent/0 is left out");
    let entry = site.entry(1);
    assert_eq!(entry["status"], "pending_confirm");
    let state = site.store().state().unwrap();
    assert!(
        state
            .model
            .entries
            .values()
            .all(|entry| entry.runs == [None])
    );
    await_no_job_or_pod();
}

/// A node that says it is ready and has much room, but has no kubelet. It is gone when this is dropped.
struct Ghost;

impl Ghost {
    fn appear(site: &Site) -> Self {
        let room = serde_json::json!({"cpu": "1000", "memory": "1000Gi", "pods": "100"});
        let node = serde_json::json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": "ghost"},
            "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        fs::write(site.path("ghost.json"), node.to_string()).unwrap();
        kubectl(&format!(
            "create --filename {}",
            site.path("ghost.json").display()
        ))
        .expect(0, "");
        eventually("its taint to go", || {
            let node = kubectl("get node ghost --output json").json();
            node["spec"]["taints"].is_null().then_some(())
        });
        Self
    }
}

impl Drop for Ghost {
    fn drop(&mut self) {
        kubectl("delete node ghost");
        kubectl("delete pods --all --force");
    }
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_node_that_takes_pods_and_starts_none_does_not_stop_the_other() {
    let mut site = Site::new(SandboxKind::Docker);
    move_to_cluster(&mut site);
    set_in_cluster(&mut site, "start_s", 8);
    set_nodes(&mut site, &[("ghost", 1), (NODE, 1)]);
    site.enter(1, "expert");
    let _ghost = Ghost::appear(&site);
    let log = site
        .run_once()
        .expect(3, "the card ghost/0 is left out")
        .stderr;
    assert_eq!(
        log.matches("a job tries another node than ghost").count(),
        1,
        "{log}"
    );
    assert_eq!(site.entry(1)["status"], "pending_confirm");
}
