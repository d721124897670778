//! What the real runner can and cannot do inside each sandbox.

use std::fs;
use std::net::TcpListener;
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use reax_jobs::model::{RunError, runner};
use reax_jobs::model_files::folder;
use reax_jobs::sandbox::{Ending, Job, Sandbox, SandboxSettings};
use reax_protocol::probe::{Attempt, Outcome};
use reax_rules::model::SandboxKind;
use tempfile::TempDir;

use crate::support::*;

fn settings(kind: SandboxKind) -> SandboxSettings {
    SandboxSettings {
        kind,
        runner: Some(runner_path()),
        ..Default::default()
    }
}

fn new_owner() -> String {
    format!("test-{:x}", rand::random::<u64>())
}

fn small_job<'a>(args: &'a [&'a str], input: &'a [u8], private: bool) -> Job<'a> {
    Job {
        args,
        model: None,
        input,
        private,
        computes: false,
        max_line_bytes: 100,
        max_lines: 1,
        timeout: None,
    }
}

/// Also checks that the run, however it ended, left no container.
fn probe(
    settings: &SandboxSettings,
    model: Option<&Path>,
    attempts: &[Attempt],
) -> Result<Vec<Outcome>, RunError> {
    let owner = new_owner();
    let result = tokio::runtime::Runtime::new().unwrap().block_on(async {
        runner::probe(
            &Sandbox::open(settings, &owner).await.unwrap(),
            model,
            attempts,
        )
        .await
    });
    assert!(settings.kind == SandboxKind::Process || containers(&owner).is_empty());
    result
}

fn attempt(kind: SandboxKind, model: Option<&Path>, attempt: Attempt) -> Outcome {
    probe(&settings(kind), model, &[attempt]).unwrap().remove(0)
}

/// Anyone may write to it, so only the sandbox can be what stops a write.
fn open_model_folder() -> (TempDir, PathBuf) {
    let guard = TempDir::new().unwrap();
    let dir = guard.path().join("model");
    folder::write_readable(&dir.join("config.json"), b"{}").unwrap();
    for path in [dir.join("config.json"), dir.clone()] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    (guard, dir)
}

#[test]
fn no_sandbox_reaches_a_listener_on_the_host() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    for kind in sandbox_kinds() {
        assert!(attempt(kind, None, Attempt::ConnectTcp(address)).is_err());
    }
    assert!(listener.accept().is_err());
    std::net::TcpStream::connect(address).expect("outside a sandbox it is reachable");
}

#[test]
fn a_container_has_only_loopback_no_privilege_and_no_core_files() {
    if !has_docker() {
        return;
    }
    let read = |path: &str| attempt(SandboxKind::Docker, None, Attempt::Read(path.into())).unwrap();
    let routes = read("/proc/net/route");
    assert_eq!(routes.lines().count(), 1, "only the header: {routes}");
    assert!(!read("/proc/net/dev").contains("eth"));
    let status = read("/proc/self/status");
    for line in [
        "CapBnd:\t0000000000000000",
        "CapEff:\t0000000000000000",
        "NoNewPrivs:\t1",
    ] {
        assert!(status.contains(line), "{status}");
    }
    let limits = read("/proc/self/limits");
    let core = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max core file size"))
        .unwrap();
    assert_eq!(
        core.split_whitespace().collect::<Vec<_>>(),
        ["0", "0", "bytes"]
    );
    assert_eq!(
        attempt(SandboxKind::Docker, None, Attempt::Identity).unwrap(),
        "10003:10003"
    );
}

#[test]
fn a_containers_root_and_model_are_read_only() {
    if !has_docker() {
        return;
    }
    let (_guard, model) = open_model_folder();
    let attempt = |script| attempt(SandboxKind::Docker, Some(&model), script);
    assert_eq!(
        attempt(Attempt::Read("/model/config.json".into())).unwrap(),
        "{}"
    );
    for path in ["/new", "/model/new", "/model/config.json"] {
        let error = attempt(Attempt::Write(path.into())).unwrap_err();
        assert!(error.contains("Read-only file system"), "{path}: {error}");
    }
    assert!(attempt(Attempt::Write("/dev/shm/new".into())).is_err());
}

#[test]
fn the_process_sandbox_opens_its_model_but_no_pool_file_socket_or_program() {
    let site = Site::new(SandboxKind::Process);
    let (_guard, model) = open_model_folder();
    let attempt = |script| attempt(SandboxKind::Process, Some(&model), script);
    assert_eq!(
        attempt(Attempt::Read(model.join("config.json"))).unwrap(),
        "{}"
    );

    let socket = site.path("test.sock");
    let _listener = UnixListener::bind(&socket).unwrap();
    for denied in [
        Attempt::Read(site.path("pools/v51.T.jsonl")),
        Attempt::Read(site.path("secret")),
        Attempt::Write(model.join("config.json")),
        Attempt::ConnectUnix(socket),
        Attempt::Exec(runner_path()),
    ] {
        let error = attempt(denied.clone()).unwrap_err();
        assert!(
            error.contains("denied") || error.contains("not permitted"),
            "{denied:?}: {error}"
        );
    }
    assert_eq!(attempt(Attempt::Environment).unwrap(), "");
}

#[tokio::test]
async fn only_a_public_run_has_its_stderr_read() {
    for kind in sandbox_kinds() {
        let sandbox = Sandbox::open(&settings(kind), &new_owner()).await.unwrap();
        for private in [false, true] {
            let job = small_job(&["--no-such-flag"], b"", private);
            let finished = sandbox
                .run(&job, &mut |_| ControlFlow::Continue(()))
                .await
                .unwrap();
            assert_eq!(
                finished.stderr.is_empty(),
                private,
                "{kind:?}: {finished:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_engine_keeps_no_log_of_a_container() {
    if !has_docker() {
        return;
    }
    let owner = new_owner();
    let sandbox = Sandbox::open(&settings(SandboxKind::Docker), &owner)
        .await
        .unwrap();
    let mut drivers = Vec::new();
    let mut while_it_exists = |_: &[u8]| {
        let inspect = ["inspect", "--format", "{{.HostConfig.LogConfig.Type}}"];
        drivers.push(
            run(Command::new("docker")
                .args(inspect)
                .args(containers(&owner)))
            .stdout,
        );
        ControlFlow::Continue(())
    };
    let input = format!("{}\n", serde_json::json!(Attempt::Identity));
    let job = small_job(&["probe"], input.as_bytes(), true);
    sandbox.run(&job, &mut while_it_exists).await.unwrap();
    assert_eq!(drivers, ["none\n"]);
}

#[test]
fn a_run_ends_at_its_memory_limit() {
    for kind in sandbox_kinds() {
        let small = SandboxSettings {
            memory_mib: 128.try_into().unwrap(),
            ..settings(kind)
        };
        assert!(probe(&small, None, &[Attempt::AllocateMib(32)]).unwrap()[0].is_ok());
        match (kind, probe(&small, None, &[Attempt::AllocateMib(512)])) {
            (SandboxKind::Docker, Err(RunError::Ended(Ending::OutOfMemory))) => {}
            (SandboxKind::Process, Ok(outcomes)) => assert!(outcomes[0].is_err()),
            (_, other) => panic!("{kind:?}: {other:?}"),
        }
    }
}

#[test]
fn a_run_ends_at_its_time_limit() {
    for kind in sandbox_kinds() {
        let brief = SandboxSettings {
            timeout_s: 1.try_into().unwrap(),
            ..settings(kind)
        };
        let result = probe(&brief, None, &[Attempt::SleepS(3600)]);
        assert!(
            matches!(result, Err(RunError::Ended(Ending::TimedOut))),
            "{result:?}"
        );
    }
}

#[test]
fn the_worker_refuses_a_sandbox_that_can_read_its_files() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("unconfined.sh");
    site.run_once().expect(1, "cannot hide the pools");
}

#[test]
fn a_rerun_in_a_sandbox_that_can_read_the_files_does_not_exit_like_a_draw_that_differs() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    site.run_once().expect(0, "");
    site.misbehave("unconfined.sh");
    site.owner("replay --draw 1 --rerun", "")
        .expect(2, "cannot hide the pools");
}

#[test]
fn an_exit_code_a_closed_stdout_and_a_childs_death_for_memory_are_told_apart() {
    for kind in sandbox_kinds() {
        let mut site = Site::new(kind);
        site.misbehave("ends.sh");
        let ending = |args: &[&str], attempt: Attempt, timeout_s: u32| {
            let settings = SandboxSettings {
                memory_mib: 128.try_into().unwrap(),
                timeout_s: timeout_s.try_into().unwrap(),
                ..site.config().sandbox
            };
            let input = format!("{}\n", serde_json::json!(attempt));
            tokio::runtime::Runtime::new().unwrap().block_on(async {
                let sandbox = Sandbox::open(&settings, &new_owner()).await.unwrap();
                let job = small_job(args, input.as_bytes(), true);
                sandbox
                    .run(&job, &mut |_| ControlFlow::Continue(()))
                    .await
                    .unwrap()
                    .ending
            })
        };
        assert_eq!(
            ending(&["exits", "3"], Attempt::Identity, 120),
            Ending::Exited(3)
        );
        assert_eq!(
            ending(&["exits", "137"], Attempt::Identity, 120),
            Ending::Exited(137)
        );
        assert_eq!(
            ending(&["mute"], Attempt::SleepS(3600), 2),
            Ending::TimedOut
        );
        if kind == SandboxKind::Docker {
            assert_eq!(
                ending(&["survives"], Attempt::AllocateMib(512), 120),
                Ending::OutOfMemory
            );
        }
    }
}

#[test]
fn a_runner_in_a_container_cannot_be_dumped_even_into_a_pipe() {
    if !has_docker() {
        return;
    }
    // The kernel gives root the /proc entry of a process that cannot be dumped.
    let own = Attempt::Read("/proc/self/environ".into());
    let error = attempt(SandboxKind::Docker, None, own).unwrap_err();
    assert!(error.contains("denied"), "{error}");
}
