//! Whole competitions, beside the same ones under Docker.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reax_common::clock::Clock;
use reax_rules::model::{DrawNumber, SandboxKind};
use reax_rules::next_due;
use reax_worker::scheduler::Scheduler;
use serde_json::Value;

use super::cluster::*;
use crate::support::driver::FIRST_CARD;
use crate::support::*;

/// The same site twice: under Docker, and in the cluster.
fn twins(set_up: impl Fn(&mut Site)) -> [Site; 2] {
    [false, true].map(|is_in_cluster| {
        let mut site = Site::new(SandboxKind::Docker);
        set_up(&mut site);
        if is_in_cluster {
            move_to_cluster(&mut site);
        }
        site
    })
}

/// All that the cluster has ever stored or logged. etcd's log keeps what was deleted.
#[track_caller]
fn assert_cluster_has_no_item() {
    let holds = |text: &str| {
        let places = ["etcd", "logs", "var-log", "var-lib"].map(cluster_path);
        let mut search = Command::new("grep");
        run(search
            .args(["-rlaF", "--exclude-dir=volume*", text])
            .args(places))
        .stdout
    };
    assert!(
        holds("miner/uid1").contains("etcd"),
        "the search finds a Job's spec"
    );
    // Every draw has these two questions, and every answer the last word.
    for text in ["Which feeling is this", "How many remain", "logits"] {
        assert_eq!(holds(text), "", "{text}");
    }
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn the_gallery_of_bad_models_gets_the_verdicts_that_it_gets_under_docker() {
    let galleries: [(&str, &[&str]); 2] = [
        (
            "moody.sh",
            &["honest", "crash", "flood", "refuse", "skip", "hang"],
        ),
        ("echoes.sh", &["honest", "echo-raw", "echo-code"]),
    ];
    for (script, moods) in galleries {
        let sites = twins(|site| {
            site.misbehave(script);
            site.set("sandbox", "timeout_s", 30);
            for (uid, mood) in (1..).zip(moods) {
                fs::write(site.enter(uid, "expert").join(format!("{mood}.json")), "{}").unwrap();
            }
        });
        let [under_docker, in_cluster] = sites.map(|site| {
            let log = site.run_once().expect(0, "").stderr;
            let verdict = |uid| {
                let entry = site.entry(uid);
                let failure = log.lines().find_map(|line| {
                    line.split_once(&format!("{} failed: ", model_ref(&format!("uid{uid}"))))
                });
                let cause = failure.map(|(_, cause)| cause.to_owned());
                let faults = site
                    .store()
                    .faults(DrawNumber(1), &model_ref(&format!("uid{uid}")));
                (
                    entry["status"].clone(),
                    entry["score"].clone(),
                    cause,
                    faults.unwrap(),
                )
            };
            Vec::from_iter((1..=moods.len() as u8).map(verdict))
        });
        assert_eq!(in_cluster, under_docker);
        assert_eq!(in_cluster[0].0, "pending_confirm");
        assert!(
            in_cluster[1..].iter().all(|verdict| verdict.2.is_some()),
            "{in_cluster:?}"
        );
    }
    assert_cluster_has_no_item();
}

/// Runs cycles until there is a champion. A start or a cycle that fails is followed by another.
fn play_until_crowned(site: &Site) -> usize {
    let clock = Clock::default();
    let mut failures = 0;
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut worker = None;
    while site.store().state().unwrap().model.title.is_none() {
        let is_whole = runtime.block_on(async {
            if worker.is_none() {
                worker = Scheduler::open(site.config(), clock.clone()).await.ok();
            }
            Some(worker.as_mut()?.cycle().await.is_empty())
        });
        let state = site.store().state().unwrap();
        if is_whole != Some(true) {
            failures += 1;
            assert!(failures < 200, "it does not recover");
            std::thread::sleep(Duration::from_secs(1));
        } else if state.model.title.is_none() {
            let due = next_due(&state, &site.config().rulebook, clock.now());
            clock.skip_to(due.expect("an entry is still under way"));
        }
    }
    failures
}

/// Every three seconds it deletes all pods, and twice it restarts the API server instead. Counts both.
fn disrupt(is_over: &AtomicBool) -> [usize; 2] {
    let mut deleted = 0;
    let mut restarts = 0;
    std::thread::sleep(Duration::from_secs(5));
    for round in (1..=16).take_while(|_| !is_over.load(Ordering::Relaxed)) {
        std::thread::sleep(Duration::from_secs(3));
        if round == 2 || round == 6 {
            drop(Outage::of("kube-apiserver"));
            restarts += 1;
        } else {
            let said = kubectl("delete pods --all --wait=false").stdout;
            deleted += said.matches("deleted").count();
        }
    }
    [deleted, restarts]
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_competition_gives_the_same_title_while_pods_are_deleted_and_the_api_server_is_restarted() {
    let [under_docker, in_cluster] = twins(|site| {
        for (uid, sample) in [(1, "novice"), (2, "adept"), (3, "expert")] {
            site.enter(uid, sample);
        }
    });
    assert_eq!(play_until_crowned(&under_docker), 0);
    let is_over = AtomicBool::new(false);
    let (failures, [deleted, restarts]) = std::thread::scope(|scope| {
        let chaos = scope.spawn(|| disrupt(&is_over));
        let failures = play_until_crowned(&in_cluster);
        is_over.store(true, Ordering::Relaxed);
        (failures, chaos.join().unwrap())
    });
    println!("{deleted} pods were deleted, and {failures} starts or cycles left something undone");
    assert!(deleted >= 5 && restarts == 2 && failures > 0);

    let statuses = |site: &Site| [1, 2, 3].map(|uid| site.entry(uid)["status"].clone());
    assert_eq!(statuses(&in_cluster), statuses(&under_docker));
    assert_eq!(in_cluster.entry(3)["status"], "champion");
    let state = in_cluster.store().state().unwrap();
    assert!(
        state
            .model
            .entries
            .values()
            .flat_map(|entry| &entry.runs)
            .all(Option::is_none)
    );
    assert_cluster_has_no_item();
    await_no_job_or_pod();
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn on_gpus_two_jobs_run_at_once_and_each_result_has_its_node_and_card() {
    let mut site = Site::new(SandboxKind::Docker);
    move_to_cluster(&mut site);
    use_stand_in_gpu(&mut site);
    site.enter(1, "expert");
    let running = site.start();
    let has_gpu = |pod: &&Value| {
        pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
            && pod["status"]["phase"] == "Running"
    };
    eventually("two jobs", || {
        (objects("pods").iter().filter(has_gpu).count() == 2).then_some(())
    });
    let entry = running.wait_for("/v1/entries/1", |entry| entry["results"][0].is_object());
    let run = &entry["results"][0]["run"];
    assert_eq!(
        [&run["sandbox"], &run["node"], &run["card"]["uuid"]],
        ["kubernetes", NODE, FIRST_CARD]
    );
    assert!(
        run["image"].as_str().unwrap().starts_with("sha256:"),
        "{run}"
    );
    assert_eq!(running.terminate(), Some(0));
    await_no_job_or_pod();
}
