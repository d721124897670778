//! `--confine` through the real binary. Each denied attempt first succeeds without the flag.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use reax_protocol::answer::{Abort, Reply};
use reax_protocol::probe::{Attempt, Outcome};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::TempDir;

use crate::support::*;

const RUNNER: &str = env!("CARGO_BIN_EXE_reax-runner");

fn probe(args: &[&str], model: &Path, attempts: &[Attempt]) -> Vec<Outcome> {
    let output = run(args, model, &to_lines(attempts));
    assert!(output.status.success(), "{output:?}");
    let outcomes: Vec<Outcome> = parse_lines(&output.stdout);
    assert_eq!(outcomes.len(), attempts.len());
    outcomes
}

fn assert_denied_only_when_confined(model: &Path, attempts: &[Attempt]) {
    let free = probe(&["probe"], model, attempts);
    assert!(free.iter().all(Result::is_ok), "{free:?}");
    let denied = |cause: &String| cause.contains("(os error 1)") || cause.contains("(os error 13)");
    for flag in ["--confine", "--confine=best-effort"] {
        for (outcome, attempt) in probe(&["probe", flag], model, attempts)
            .iter()
            .zip(attempts)
        {
            assert!(
                outcome.as_ref().is_err_and(denied),
                "{attempt:?}: {outcome:?}"
            );
        }
    }
}

#[test]
fn only_the_model_can_be_read_and_nothing_written() {
    let model = Model::copy("llama").write("note", "hello");
    let elsewhere = TempDir::new().unwrap();
    let pool = elsewhere.path().join("pool.jsonl");
    fs::write(&pool, "sealed").unwrap();
    std::os::unix::fs::symlink(&pool, model.path().join("link")).unwrap();
    let parent = PathBuf::from(format!("/proc/{}", std::process::id()));
    let attempts = [
        Attempt::Read(pool.clone()),
        Attempt::Read(model.path().join("link")),
        Attempt::Read("/etc/passwd".into()),
        Attempt::Read(parent.join("cmdline")),
        Attempt::Write(pool),
        Attempt::Write(model.path().join("config.json")),
        Attempt::Write(model.path().join("new")),
    ];
    assert_denied_only_when_confined(model.path(), &attempts);
    let read = [Attempt::Read(model.path().join("note"))];
    assert_eq!(
        probe(&["--confine", "probe"], model.path(), &read),
        [Ok("hello".into())]
    );
}

#[test]
fn no_socket_can_be_reached_and_no_program_run() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("socket");
    let _unix = UnixListener::bind(&path).unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let attempts = [
        Attempt::ConnectUnix(path),
        Attempt::ConnectTcp(tcp.local_addr().unwrap()),
        Attempt::SendUdp(udp.local_addr().unwrap()),
        Attempt::Exec(RUNNER.into()),
    ];
    assert_denied_only_when_confined(&fixture("llama"), &attempts);
}

#[test]
fn capabilities_and_core_dumps_are_gone() {
    // Naming its own /proc entry as the model lets the runner report on itself.
    let own = Path::new("/proc/self");
    let reads = ["status", "limits"].map(|file| Attempt::Read(own.join(file)));
    let outcomes = probe(&["probe", "--confine"], own, &reads)
        .into_iter()
        .map(Result::unwrap);
    let report = outcomes
        .collect::<String>()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let none = "0".repeat(16);
    let capabilities = format!("CapInh: {none} CapPrm: {none} CapEff: {none}");
    for fact in [
        &capabilities,
        "NoNewPrivs: 1",
        "Seccomp: 2",
        "Max core file size 0 0",
    ] {
        assert!(report.contains(fact), "no {fact} in {report}");
    }
}

#[test]
fn a_confined_runner_answers_and_inspects_as_a_free_one_does() {
    let model = fixture("llama-chatml");
    let input = to_lines(&prompts());
    for command in ["answer", "inspect"] {
        let confined = run(&[command, "--confine"], &model, &input);
        assert!(confined.status.success(), "{confined:?}");
        assert_eq!(confined.stdout, run(&[command], &model, &input).stdout);
    }
}

#[test]
fn without_landlock_only_best_effort_runs() {
    let answer_without_landlock = |flag| {
        let calls = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
        let absent = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, absent, arch).unwrap();
        let filter = BpfProgram::try_from(filter).unwrap();
        let install =
            move || seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error());
        let mut command = Command::new(RUNNER);
        // SAFETY: installing a finished filter makes two system calls and allocates nothing.
        unsafe { command.pre_exec(install) };
        command
            .args(["answer", flag, "--model"])
            .arg(fixture("llama"))
            .output()
            .unwrap()
    };
    let required = answer_without_landlock("--confine");
    assert_eq!(
        parse_lines::<Reply>(&required.stdout),
        [Reply::Aborted {
            code: Abort::Confinement
        }]
    );
    assert_eq!(required.status.code(), Some(3));
    let best_effort = answer_without_landlock("--confine=best-effort");
    assert!(best_effort.status.success());
    assert!(String::from_utf8_lossy(&best_effort.stderr).contains("no Landlock"));
}
