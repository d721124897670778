//! Each thing that the worker depends on fails under it, and comes back. It must abstain, blame no
//! miner, keep serving, and recover with no help.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use reax_jobs::model_files::path_in;
use reax_rules::Fault;
use reax_rules::model::SandboxKind;
use reax_worker::config::paths;
use serde_json::{Value, json};

use crate::support::arena::Arena;
use crate::support::mock_hub::MockHub;
use crate::support::mock_node::{MockNode, raw};
use crate::support::relay::{Link, Relay};
use crate::support::*;

fn quick_to_retry(mut site: Site) -> Site {
    site.set_rule("faults", "retry_s", 1);
    site
}

#[track_caller]
fn assert_blameless_and_serving(site: &Site, running: &Running) {
    let state = site.store().state().unwrap();
    for entry in state.model.entries.values() {
        let is_charged = entry
            .runs
            .iter()
            .flatten()
            .any(|fault| *fault != Fault::Host);
        assert!(!is_charged && entry.hold.is_none(), "{entry:?}");
    }
    assert!(
        state
            .engine
            .entries
            .values()
            .all(|entry| entry.failures.is_empty() && entry.stage.is_active())
    );
    assert!(running.get("/v1/remote/spec-state.json")["tracks"].is_object());
}

#[track_caller]
fn assert_abstains(site: &Site, running: &mut Running, cause: &str) {
    running.wait_for_log(cause);
    running.wait_for("/v1/state", |state| state["activity"] == "abstaining");
    assert_blameless_and_serving(site, running);
}

#[track_caller]
fn assert_recovers(site: &Site, running: &Running, uid: u8, status: &str) {
    running.wait_for_status(uid, status);
    running.wait_for("/v1/state", |state| state["activity"] == "idle");
    assert_blameless_and_serving(site, running);
    site.verify(running);
}

/// The container in which this UID's model answers.
fn answering(site: &Site, uid: u8) -> String {
    let owner = paths::container_label(&site.config());
    eventually("its run", || {
        containers(&owner).into_iter().find(|id| {
            let format = "{{.State.Running}} {{.Args}} {{.Mounts}}";
            let facts = run(Command::new("docker").args(["inspect", "-f", format, id])).stdout;
            facts.starts_with("true [answer") && facts.contains(&format!("/uid{uid}/"))
        })
    })
}

#[test]
fn docker_goes_away_in_a_run_and_its_container_is_removed_when_it_is_back() {
    if !has_docker() {
        return;
    }
    let mut site = quick_to_retry(Site::new(SandboxKind::Docker));
    site.misbehave("moody.sh");
    let hang = site.enter(1, "expert").join("hang.json");
    fs::write(&hang, "{}").unwrap();
    let docker = Relay::before_docker(&site.path("docker.sock"));
    let mut running = site.start_with(&[("DOCKER_HOST", &docker.url)]);

    // Too short for the control to meet it.
    let first = answering(&site, 1);
    docker.set(Link::Down);
    std::thread::sleep(std::time::Duration::from_millis(20));
    docker.set(Link::Up);
    running.wait_for_log("abstaining: host fault");
    eventually("a second run", || {
        (answering(&site, 1) != first).then_some(())
    });

    // The folder may change only once the worker has given that run up.
    let logged = running.log().len();
    docker.set(Link::Down);
    eventually("a second abstention", || {
        running.log()[logged..].contains("abstaining").then_some(())
    });
    assert_abstains(&site, &mut running, "cannot remove the container");
    fs::remove_file(hang).unwrap();
    docker.set(Link::Up);
    assert_recovers(&site, &running, 1, "pending_confirm");
    assert_eq!(
        (site.status()["draws"].as_u64(), site.item_uses()),
        (Some(1), 100)
    );
    let owner = paths::container_label(&site.config());
    eventually("no container", || {
        containers(&owner).is_empty().then_some(())
    });
}

#[test]
fn a_kill_that_never_returns_stops_neither_the_api_nor_a_shutdown() {
    if !has_docker() {
        return;
    }
    let mut site = Site::new(SandboxKind::Docker);
    site.misbehave("moody.sh");
    let hang = site.enter(1, "expert").join("hang.json");
    fs::write(&hang, "{}").unwrap();
    let docker = Relay::before_docker(&site.path("docker.sock"));
    let mut running = site.start_with(&[("DOCKER_HOST", &docker.url)]);
    answering(&site, 1);
    docker.set(Link::Stuck);
    running.send_sigterm();
    running.wait_for_log("stopping");
    assert_blameless_and_serving(&site, &running);
    assert_eq!(running.terminate(), Some(3));

    fs::remove_file(hang).unwrap();
    site.run_once().expect(0, "resuming draw 1");
    assert_eq!(containers(&paths::container_label(&site.config())), [""; 0]);
}

#[test]
fn the_chain_and_the_hub_go_away_and_come_back() {
    let mut site = quick_to_retry(Site::new(sandbox_kinds().pop().unwrap()));
    Site::package(1, "expert", &site.path("on-hub"));
    let hub = MockHub::serving(model_ref("remote"), site.path("on-hub"));
    let node = MockNode::with_uids(2);
    node.change(|node| node.commit(1, &[raw(model_ref("remote").commitment_text())]));
    let to_hub = Relay::before(&hub.url);
    let to_node = Relay::before(&node.url);
    site.set("models", "hub", true);
    site.set("models", "hub_endpoint", to_hub.url.as_str());
    site.set("chain", "endpoints", vec![to_node.url.as_str()]);
    to_hub.set(Link::Down);
    let mut running = site.start();
    running.wait_for_log("the Hub failed");
    assert_blameless_and_serving(&site, &running);

    to_node.set(Link::Down);
    assert_abstains(&site, &mut running, "no node gave a whole snapshot");
    assert_eq!(
        (&site.entry(1)["status"], &site.status()["draws"]),
        (&json!("queued"), &json!(0))
    );

    for relay in [&to_hub, &to_node] {
        relay.set(Link::Up);
    }
    running.wait_for("/v1/state", |state| state["draws"] == 1);
    to_node.set(Link::Down);
    running.wait_for("/v1/state", |state| state["activity"] == "abstaining");
    node.change(|node| node.advanced = 100);
    to_node.set(Link::Up);
    assert_recovers(&site, &running, 1, "pending_confirm");
    assert_eq!(
        site.status()["draws"],
        1,
        "the draw has waited for its own block"
    );
}

/// A small disk of the test's own.
struct Disk(tempfile::TempDir);

impl Disk {
    fn as_root(program: &str) -> Command {
        let is_root = rustix::process::geteuid().is_root();
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args((!is_root).then_some("-n")).arg(program);
        command
    }

    fn mount() -> Option<Self> {
        let dir = tempfile::tempdir().unwrap();
        let mut mount = Self::as_root("mount");
        mount
            .args(["-t", "tmpfs", "-o", "size=32m", "tmpfs"])
            .arg(dir.path());
        has_program(&mut mount, "right to mount").then(|| Self(dir))
    }

    fn fill(&self) -> PathBuf {
        let path = self.0.path().join("filler");
        let mut file = fs::File::create(&path).unwrap();
        while file.write_all(&[0; 4096]).is_ok() {}
        path
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        run(Self::as_root("umount").arg("--lazy").arg(self.0.path()));
    }
}

#[test]
fn the_disk_fills_in_a_draw_with_the_log_on_it() {
    let Some(disk) = Disk::mount() else { return };
    let mut site = quick_to_retry(Site::under(disk.0.path(), sandbox_kinds().pop().unwrap()));
    site.enter(1, "novice");
    site.enter(2, "expert");
    let mut running = site.start();
    running.wait_for_log("answered in");
    let filler = disk.fill();
    running.wait_for("/v1/state", |state| state["activity"] == "abstaining");
    assert_blameless_and_serving(&site, &running);
    fs::remove_file(filler).unwrap();
    assert_recovers(&site, &running, 2, "pending_confirm");
    assert_eq!(
        (site.status()["draws"].as_u64(), site.item_uses()),
        (Some(1), 100)
    );
}

#[test]
fn weights_that_change_after_their_check_earn_nothing_and_are_fetched_again() {
    let mut site = quick_to_retry(Site::new(sandbox_kinds().pop().unwrap()));
    site.misbehave("moody.sh");
    let hang = site.enter(1, "novice").join("hang.json");
    fs::write(&hang, "{}").unwrap();
    Site::package(2, "novice", &site.path("on-hub"));
    let hub = MockHub::serving(model_ref("remote"), site.path("on-hub"));
    site.set("models", "hub", true);
    site.set("models", "hub_endpoint", hub.url.as_str());
    site.commit(2, &model_ref("remote").commitment_text());
    let mut running = site.start();

    // Every model of the draw has been checked by now.
    running.wait_for_log("answered in");
    let cached = path_in(&site.path("cache"), &model_ref("remote")).join("model.safetensors");
    fs::write(
        cached,
        fs::read(repo_path("samples/expert/model.safetensors")).unwrap(),
    )
    .unwrap();
    fs::remove_file(hang).unwrap();
    running.wait_for_log(&format!(
        "{} failed: its files are not the ones",
        model_ref("remote")
    ));
    assert_recovers(&site, &running, 2, "not_better");
    let results = running.get("/v1/entries/2")["results"].take();
    assert!(
        results[0]["draw"] != 1 && results[0]["score"].as_f64() < Some(20.0),
        "{results}"
    );
}

#[test]
fn the_clock_jumps_either_way_and_only_the_chain_can_make_it_count() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.set_time(Timestamp::now());
    let mut running = site.start();
    running.wait_for_status(1, "pending_confirm");
    let jump = |hours: i64| {
        fs::write(site.path("jump.new"), (hours * 3600).to_string()).unwrap();
        fs::rename(site.path("jump.new"), site.path("jump")).unwrap();
    };
    for (hours, cause) in [
        (240, "jumped by about +14400 minutes"),
        (-24, "jumped by about -1440"),
    ] {
        jump(hours);
        assert_abstains(&site, &mut running, cause);
        let updated = running.get("/v1/state")["updated"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        assert!(Timestamp::now().duration_since(updated).abs() < SignedDuration::from_hours(1));
        jump(0);
        assert_recovers(&site, &running, 1, "pending_confirm");
    }

    let mut snapshot: Value =
        serde_json::from_slice(&fs::read(site.path("commitments.json")).unwrap()).unwrap();
    snapshot["time"] = json!(Timestamp::now() + SignedDuration::from_hours(13));
    fs::write(site.path("commitments.new"), snapshot.to_string()).unwrap();
    fs::rename(site.path("commitments.new"), site.path("commitments.json")).unwrap();
    jump(13);
    assert_recovers(&site, &running, 1, "confirmed");
}

#[test]
fn an_engine_outlasts_its_registry_a_lost_card_and_a_killed_worker() {
    let Some(mut arena) = Arena::on(Some("card")) else {
        return;
    };
    let image = arena.push(1, "/app/kernel.cu");
    arena.commit(1, &image);
    arena.mark("REVIEWED", image.digest.as_str(), "");
    let Arena {
        site,
        clock,
        registry,
        reference,
        ..
    } = &mut arena;
    install_library("nvml.c", &site.path("libnvidia-ml.so.1"));
    let [folder, mark] = ["", "card-is-lost"].map(|name| site.path(name).display().to_string());
    let docker = Relay::before_docker(&site.path("docker.sock"));
    docker.set(Link::WithoutGpu);
    let card = [
        ("DOCKER_HOST", &*docker.url),
        ("LD_LIBRARY_PATH", &*folder),
        ("FAKE_GPU", "card|0"),
        ("FAKE_GPU_EVENT", "lost"),
        ("FAKE_GPU_MARK", &mark),
    ];
    let pass_time = || {
        clock.skip_to(clock.now() + SignedDuration::from_mins(16));
        site.set_time(clock.now());
    };
    let engines = || {
        let format = "{{.ID}} {{.Mounts}}";
        let all =
            run(Command::new("docker").args(["ps", "-a", "--no-trunc", "--format", format])).stdout;
        all.lines()
            .filter(|mount| mount.contains(&format!("{folder}engines/run")))
            .count()
    };
    pass_time();
    registry.stop();
    let mut running = site.start_with(&card);
    running.wait_for_log("abstaining: the engine of UID 1 waits");
    assert_blameless_and_serving(site, &running);
    registry.resume();
    pass_time();
    running.wait_for("/v1/entries/1", |entry| {
        entry["detail"].as_str().unwrap().contains("batch")
    });

    pass_time();
    eventually("an engine", || (engines() > 0).then_some(()));
    fs::write(&mark, "").unwrap();
    running.wait_for_log("the GPU cannot be read");
    assert_blameless_and_serving(site, &running);
    fs::remove_file(&mark).unwrap();

    pass_time();
    eventually("both engines", || (engines() == 2).then_some(()));
    drop(running);
    let running = site.start_with(&card);
    assert_recovers(site, &running, 1, "confirmed");
    assert_eq!(
        (engines(), registry.pulled()),
        (0, vec![reference.to_string()])
    );
}
