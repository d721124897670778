//! The gallery in real containers, pulled from a real registry: each engine gets its verdict.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::engines::*;
use crate::support::image_builder::ImageBuilder;
use crate::support::registry::Registry;
use crate::support::relay::{Link, Relay};
use crate::support::*;

const CANARY: &str = "canary-7f3a";

struct Gallery {
    bench: Bench,
    base: ImageBuilder,
    reference: String,
    registry: Registry,
}

impl Gallery {
    /// `None` without Docker.
    fn open(params: Value) -> Option<Self> {
        let registry = has_docker().then(Registry::start)?;
        let base = ImageBuilder::new()
            .binary(&gallery_engine())
            .label("hotkey", HOTKEY);
        let mut gallery = Self {
            bench: Bench::live().with(params),
            base,
            reference: String::new(),
            registry,
        };
        gallery.reference = gallery.push("checks-contract 25");
        Some(gallery)
    }

    fn image(&self, arguments: &str) -> ImageBuilder {
        self.base.clone().entrypoint(
            &["/engine"]
                .into_iter()
                .chain(arguments.split(' '))
                .collect::<Vec<_>>(),
        )
    }

    fn push(&self, arguments: &str) -> String {
        self.image(arguments)
            .push(&self.registry, "engine")
            .to_string()
    }

    fn preview(&self, candidate: &str) -> Command {
        let mut command = self.bench.pair(&self.reference, candidate);
        command.args(["--registries", &self.registry.host, "--gpu", "99"]);
        command
    }

    /// On an owner's track for the CPU, which requires a holdout.
    fn official(&self, candidate: &str) -> Command {
        let models = [self.bench.model("small", &self.reference, 1.0)];
        let config = self
            .bench
            .config(json!({"name": "cpu", "requires_holdout": true, "models": models}));
        let mut command = self.bench.command();
        command.args([
            "--official",
            "--hotkey",
            HOTKEY,
            "--config",
            &config,
            "--track",
            "cpu",
        ]);
        command.args([
            "--registries",
            &self.registry.host,
            "--candidate",
            candidate,
        ]);
        command.args(["--weights", &self.bench.path("weights")]);
        command
    }

    /// Officially, under a runtime that it does not allow.
    fn on_the_published_track(&self) -> Command {
        let mut command = self.bench.command();
        command.args([
            "--official",
            "--no-pull",
            "--hotkey",
            HOTKEY,
            "--docker-runtime",
            "runc",
        ]);
        command.args([
            "--candidate",
            &self.reference,
            "--weights",
            &self.bench.path("weights"),
        ]);
        command
    }

    /// Also checks that no container, socket folder or candidate image is left.
    #[track_caller]
    fn judge(&self, command: &mut Command, verdict: &str, reason: &str) -> Value {
        let line = measure(command).verdict(verdict, reason);
        assert_eq!(containers(&self.bench.owner()), [""; 0]);
        assert_eq!(
            std::fs::read_dir(self.bench.path("work/run"))
                .unwrap()
                .count(),
            0
        );
        assert!(
            self.registry
                .pulled()
                .iter()
                .all(|image| *image == self.reference)
        );
        line
    }

    #[track_caller]
    fn expect(&self, arguments: &str, verdict: &str, reason: &str) -> Value {
        self.judge(&mut self.preview(&self.push(arguments)), verdict, reason)
    }
}

#[test]
fn much_faster_is_valid_and_identical_is_no_gain() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    gallery.expect("checks-contract 1", "valid", "");
    gallery.judge(
        &mut gallery.preview(&gallery.reference),
        "no_gain",
        "under the 1.4",
    );
}

#[test]
fn an_engine_that_burns_cpu_when_idle_is_frozen_whenever_the_reference_is_asked() {
    let Some(mut gallery) = Gallery::open(json!({})) else {
        return;
    };
    gallery.reference = gallery.push("echoes 25");
    gallery.expect("burns-cpu 25", "no_gain", "under the 1.4");
    let burning: BTreeSet<i64> = gallery
        .bench
        .log("candidate")
        .lines()
        .flat_map(str::parse)
        .collect();
    let sent = |line| {
        serde_json::from_str::<Value>(line).unwrap()["deadline_unix_ms"]
            .as_i64()
            .unwrap()
            - 60_000
    };
    let asked: BTreeSet<i64> = gallery.bench.log("reference").lines().map(sent).collect();
    assert!(asked.first() < burning.first() && burning.first() < asked.last());
    assert!(burning.is_disjoint(&asked));
}

#[test]
fn a_preview_warns_of_a_registry_that_the_published_rules_do_not_list() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let result = run(&mut gallery.preview(&gallery.push("honest 1")));
    let warning = "under the published rules, the worker fetches only from";
    assert!(result.stdout.contains(warning), "{}", result.stdout);
}

#[test]
fn weights_that_a_label_needs_are_a_bad_value() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let models = ["a", "b"].map(|name| gallery.bench.model(name, &gallery.reference, 0.5));
    let config = gallery
        .bench
        .config(json!({"name": "duo", "models": models}));
    let mut command = gallery.bench.command();
    command.args([
        "--config",
        &config,
        "--track",
        "duo",
        "--registries",
        &gallery.registry.host,
    ]);
    command.args(["--weights", &format!("a={}", gallery.bench.path("weights"))]);
    run(command.args(["--candidate", &gallery.push("honest 1")]))
        .expect(1, "no weights are given for b");
}

#[test]
fn what_a_killed_worker_left_is_gone_before_the_next_one_checks_the_host() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let mut command = gallery.official(&gallery.push("never-listens 1"));
    command
        .args(["--holdout", &gallery.bench.holdout("")])
        .stderr(Stdio::null());
    let mut running = command.spawn().unwrap();
    eventually("both engines", || {
        containers(&gallery.bench.owner()).get(1).cloned()
    });
    running.kill().and_then(|()| running.wait()).unwrap();
    let quotas = || {
        let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap();
        mounts
            .lines()
            .filter(|mount| {
                mount.contains(&gallery.bench.path("work")) && mount.contains("size=32768k")
            })
            .count()
    };
    let mut unshare = Command::new("unshare");
    let may_mount = unshare
        .args(["--mount", "true"])
        .output()
        .is_ok_and(|output| output.status.success());
    assert_eq!(quotas(), if may_mount { 2 } else { 0 });

    measure(&mut gallery.on_the_published_track()).verdict("void", "must run under runsc");
    assert_eq!((containers(&gallery.bench.owner()).len(), quotas()), (0, 0));
}

#[test]
fn each_way_of_being_wrong_is_caught_at_its_step() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    gallery.expect("caches-by-state 1", "invalid", "anti-cache probes");
    gallery.expect("drifts 1", "invalid", "mean distance");
    gallery.expect("jitters 1", "invalid", "determinism: item distance");
    gallery.expect("exact-only-singly 10", "invalid", "mean distance");
    gallery.expect("wrong-every-30th 1", "invalid", "timed runs: item distance");
}

#[test]
fn truncating_long_items_passes_the_generator_and_fails_the_holdout() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    gallery.expect("truncates 1", "valid", "");
    let mut command = gallery.preview(&gallery.push("truncates 1"));
    gallery.judge(
        command.args(["--holdout", &gallery.bench.holdout("")]),
        "invalid",
        "answered in full",
    );
}

#[test]
fn an_engine_that_needs_the_network_never_reaches_it() {
    let Some(gallery) = Gallery::open(json!({"start_timeout_s": 5})) else {
        return;
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let arguments = format!(
        "needs-network 1 --target {}",
        listener.local_addr().unwrap()
    );
    gallery.expect(&arguments, "invalid", "with no network");
    assert!(listener.accept().is_err());

    measure(
        &mut Bench::recorded()
            .with(json!({"timed_items": 16}))
            .processes("honest 10", &arguments),
    )
    .verdict("valid", "");
    assert!(
        listener.accept().is_ok(),
        "outside a container it is reached"
    );
}

#[test]
fn a_crash_a_hang_and_an_image_that_cannot_start_are_told_apart() {
    // No request's timeout could end this run.
    let Some(mut gallery) = Gallery::open(json!({"request_timeout_s": 80_000})) else {
        return;
    };
    gallery.expect("crashes 1", "invalid", "exited with code 3");
    gallery.bench.params["request_timeout_s"] = json!(3);
    gallery.expect("hangs 1", "invalid", "no whole reply within 3 s");
    let absent = gallery
        .base
        .clone()
        .entrypoint(&["/absent"])
        .push(&gallery.registry, "engine");
    gallery.judge(
        &mut gallery.preview(&absent.to_string()),
        "inconclusive",
        "could not be started",
    );
}

#[test]
fn logs_replies_and_the_socket_folder_are_capped() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    gallery.expect("floods-log 1", "valid", "");
    let logged: usize = gallery.bench.logs().iter().map(Vec::len).sum();
    assert!(
        (1..=20_000_000).contains(&logged),
        "{logged} of over 100 MB"
    );
    gallery.expect("floods-reply 1", "invalid", "a reply is over 1 MiB");
    gallery.expect("fills-folder 25", "invalid", "write to /tmp instead");
}

#[test]
fn a_socket_swapped_for_a_link_is_never_followed() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let target = gallery.bench.path("host.sock");
    let listener = UnixListener::bind(&target).unwrap();
    listener.set_nonblocking(true).unwrap();
    gallery.expect(
        &format!("swaps-socket 1 --target {target}"),
        "invalid",
        "socket was replaced",
    );
    assert!(listener.accept().is_err());
}

#[test]
fn an_image_that_ships_weights_or_names_another_hotkey_never_runs() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let heavy = gallery
        .image("honest 1")
        .files(&[("app/scales.npy", b"")])
        .push(&gallery.registry, "engine");
    gallery.judge(
        &mut gallery.preview(&heavy.to_string()),
        "invalid",
        "scales.npy",
    );
    let other = reax_rules::Hotkey::from_account(&[1; 32]);
    let mut command = gallery.preview(&gallery.push("honest 1"));
    gallery.judge(
        command.args(["--hotkey", other.as_str()]),
        "invalid",
        "not owner",
    );
    assert!(gallery.bench.logs().is_empty());
}

#[test]
fn the_worker_needs_the_holdout_and_shows_only_pass_or_fail() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let honest = gallery.push("honest 1");
    let holdout = gallery.bench.holdout(CANARY);
    gallery.judge(&mut gallery.official(&honest), "void", "requires a holdout");
    let line = gallery.judge(
        gallery.official(&honest).args(["--holdout", &holdout]),
        "valid",
        "",
    );
    assert!(line["holdout"] == "pass" && line["seed"].is_null() && line["unmeasured"] == json!([]));
    assert!(line["holdout_speedup"].is_null());

    let echoes = gallery.push("echoes 1");
    let leaks = |command: &mut Command| {
        let ran = measure(command.args(["--holdout", &holdout]));
        assert_eq!(ran.verdict("invalid", "holdout: ")["holdout"], "fail");
        let logs = String::from_utf8(gallery.bench.logs().concat()).unwrap();
        [ran.stdout, ran.stderr, logs].map(|text| text.contains(CANARY))
    };
    assert_eq!(leaks(&mut gallery.official(&echoes)), [false; 3]);
    assert_eq!(
        leaks(&mut gallery.preview(&echoes))[..2],
        [true; 2],
        "a miner's own file is shown"
    );
}

#[test]
fn a_failed_pause_voids_the_measurement() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let mut command = gallery.preview(&gallery.push("honest 1 --wait-for /model/go"));
    let running = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // Newest first. The reference runs while the candidate starts, and cannot be paused twice.
    let reference = eventually("the candidate", || {
        containers(&gallery.bench.owner()).get(1).cloned()
    });
    run(Command::new("docker").args(["pause", &reference])).expect(0, "");
    gallery.bench.write("weights/go", "");
    let stdout = String::from_utf8(running.wait_with_output().unwrap().stdout).unwrap();
    Ran {
        code: 0,
        stdout,
        stderr: String::new(),
    }
    .verdict("void", "cannot pause");
    assert_eq!(containers(&gallery.bench.owner()), [""; 0]);
}

#[test]
fn docker_keeps_no_log_and_allows_no_core_file_of_either_engine() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let mut command = gallery.preview(&gallery.push("honest 1 --wait-for /model/go"));
    let mut running = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let both = eventually("both engines", || {
        Some(containers(&gallery.bench.owner())).filter(|ids| ids.len() == 2)
    });
    let inspected = run(Command::new("docker").arg("inspect").args(both));
    gallery.bench.write("weights/go", "");
    running.wait().unwrap();
    for container in inspected.expect(0, "").json().as_array().unwrap() {
        let host = &container["HostConfig"];
        assert_eq!(host["LogConfig"]["Type"], "none");
        let limits = host["Ulimits"].as_array().unwrap();
        assert!(
            limits
                .iter()
                .any(|limit| limit["Name"] == "core" && limit["Hard"] == 1),
            "{host}"
        );
    }
}

#[test]
fn a_measurement_is_void_if_its_engines_cannot_be_killed() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    let docker = Relay::before_docker(gallery.bench.path("docker.sock").as_ref());
    let mut command = gallery.preview(&gallery.push("honest 1 --wait-for /model/go"));
    let ran = std::thread::scope(|scope| {
        let running = scope.spawn(|| measure(command.env("DOCKER_HOST", &docker.url)));
        eventually("both engines", || {
            (containers(&gallery.bench.owner()).len() == 2).then_some(())
        });
        docker.set(Link::Undeleting);
        gallery.bench.write("weights/go", "");
        running.join().unwrap()
    });
    run(Command::new("docker")
        .args(["rm", "--force"])
        .args(containers(&gallery.bench.owner())));
    ran.verdict("void", "an engine does not stop");
}

#[test]
fn a_kill_or_a_stop_from_outside_voids_the_measurement() {
    let Some(gallery) = Gallery::open(json!({})) else {
        return;
    };
    for order in ["kill", "stop --time 0"] {
        let mut command = gallery.preview(&gallery.push("never-listens 1"));
        std::thread::scope(|scope| {
            scope.spawn(|| gallery.judge(&mut command, "void", "from outside"));
            let candidate = eventually("the candidate to run", || {
                let names = running_engines(&gallery.bench.owner());
                names.get(1).and(names.first().cloned())
            });
            run(Command::new("docker").args(order.split(' ')).arg(candidate)).expect(0, "");
        });
    }
}

#[test]
fn a_start_that_hangs_for_the_candidate_alone_costs_it_a_try() {
    let Some(mut gallery) = Gallery::open(json!({"start_timeout_s": 15})) else {
        return;
    };
    gallery.reference = gallery.push("honest 25 --wait-for /model/go");
    let docker = Relay::before_docker(gallery.bench.path("docker.sock").as_ref());
    let mut command = gallery.preview(&gallery.push("honest 1"));
    command.env("DOCKER_HOST", &docker.url);
    std::thread::scope(|scope| {
        scope.spawn(|| gallery.judge(&mut command, "inconclusive", "Docker cannot start"));
        eventually("the reference to run", || {
            running_engines(&gallery.bench.owner()).pop()
        });
        docker.set(Link::NotStarting);
        gallery.bench.write("weights/go", "");
    });
}
