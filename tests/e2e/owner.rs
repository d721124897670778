//! `init`, the config, and the worker's hold on its folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use reax_rules::model::SandboxKind;

use crate::support::*;

#[test]
fn init_makes_a_private_folder_that_works_and_never_replaces_it() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("worker");
    run(worker().arg("init").arg(&dir)).expect(0, "");
    let mode = |name: &str| dir.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [".", "secret", "store.sqlite"].map(mode),
        [0o700, 0o600, 0o600]
    );
    assert!(dir.join("models").is_dir());
    assert!(
        run(worker().arg("status").current_dir(&dir))
            .expect(0, "")
            .stdout
            .contains("vacant")
    );

    let secret = fs::read(dir.join("secret")).unwrap();
    run(worker().arg("init").arg(&dir)).expect(1, "exists already");
    assert_eq!(fs::read(dir.join("secret")).unwrap(), secret);
}

#[test]
fn a_bad_config_is_refused_with_its_cause() {
    let site = Site::new(SandboxKind::Process);
    for (settings, cause) in [
        ("\u{feff}[api]\r\nlisen = 1\r\n", "line 2"),
        ("[api]\nlisen = 1", "did you mean `listen`?"),
        ("[sandbx]", "did you mean `sandbox`?"),
        ("[worker]\nlisten = 1", "does `listen` belong under [api]?"),
        (
            "[[rulebook]]\nstage = { pas_z = 2 }",
            "did you mean `pass_z`?",
        ),
        ("[sandbox]\nmemory_mib = 0", "nonzero"),
        ("[[rulebook]]\nstage = { pass_z = nan }", "pass_z"),
        ("[[rulebook]]\n[[rulebook]]", "must start later"),
    ] {
        fs::write(site.path("worker.toml"), settings).unwrap();
        site.run_once().expect(2, cause);
    }
}

#[test]
fn a_second_worker_on_a_folder_is_refused() {
    let site = Site::new(SandboxKind::Process);
    let _first = site.start();
    site.run_once().expect(1, "another worker");
}

#[test]
fn with_json_logs_every_line_of_stderr_is_an_object_the_last_error_too() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    fs::remove_dir_all(site.path("pools")).unwrap();
    let log = site
        .owner("run --once --log-format json", "")
        .expect(3, "")
        .stderr;
    let lines: Vec<serde_json::Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect();
    assert!(
        lines.len() > 2
            && lines
                .iter()
                .all(|line| line["timestamp"].is_string() && line["message"].is_string())
    );
    assert_eq!(lines[lines.len() - 1]["level"], "ERROR");
}

#[test]
fn a_jobs_log_lines_carry_its_span_as_text_and_as_json_also_when_only_warnings_are_logged() {
    let log_of = |level: &str, format: &str| {
        let mut site = Site::new(SandboxKind::Process);
        site.enter(1, "expert");
        // A known base that is missing makes the admission warn.
        site.set(
            "models",
            "known_bases",
            vec![model_ref("absent").to_string()],
        );
        let mut command = site.command(&["run", "--once", "--log-format", format]);
        run(command.env("RUST_LOG", level)).stderr
    };
    let warning = |log: &str| {
        let line = log
            .lines()
            .find(|line| line.contains("no entry is admitted"));
        line.expect(log).to_owned()
    };

    let text = log_of("warn", "text");
    assert!(warning(&text).contains(" WARN admit{uid=1}: "), "{text}");
    assert!(!text.contains(" INFO "), "{text}");
    let line: serde_json::Value = serde_json::from_str(&warning(&log_of("info", "json"))).unwrap();
    let span = serde_json::json!({"name": "admit", "uid": 1});
    assert_eq!([&line["span"], &line["spans"][0]], [&span; 2]);
}

#[test]
fn bash_completes_a_command_from_the_printed_script() {
    let script = run(worker().args(["completions", "bash"]))
        .expect(0, "")
        .stdout;
    let ask = "COMP_WORDS=(reax-worker doc); COMP_CWORD=1; $(complete -p reax-worker | grep -o ' _[^ ]*') reax-worker doc; echo $COMPREPLY";
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("{script}\n{ask}")).unwrap();
    assert_eq!(
        run(std::process::Command::new("bash").arg(file.path())).stdout,
        "doctor\n"
    );
}

#[test]
fn an_entry_can_be_named_as_status_shows_it() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "adept");
    site.admit();
    let status = site.owner("status", "").expect(0, "").stdout;
    let shown = status.split_whitespace().find(|word| word.contains('@'));
    let hold = format!("review hold {}", shown.unwrap());
    site.owner(&hold, "odd").expect(0, "");
}
