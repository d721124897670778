//! What the released version stored, logged and printed (`tests/released`) must still hold.
//!
//! Snapshots of today's help, OpenAPI document and status show each change of them in a review.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// Fields that hold wording, the time of day or the version.
const CHANGING_FIELDS: [&str; 8] = [
    "description",
    "detail",
    "next",
    "pay",
    "reason",
    "summary",
    "updated",
    "version",
];

fn released(name: &str) -> String {
    fs::read_to_string(repo_path("tests/released").join(name)).unwrap()
}

fn released_json(name: &str) -> Value {
    serde_json::from_str(&released(name)).unwrap()
}

/// The released worker's folder, with the clock at the time of its `status.json`.
struct ReleasedFolder(TempDir);

impl ReleasedFolder {
    fn unpack() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let archive = File::open(repo_path("tests/released/store.tar.gz")).unwrap();
        tar::Archive::new(flate2::read::GzDecoder::new(archive))
            .unpack(&dir)
            .unwrap();
        let config_path = dir.path().join("worker.toml");
        let config = fs::read_to_string(&config_path).unwrap();
        fs::write(config_path, config.replace(r#""docker""#, r#""process""#)).unwrap();

        let status = released_json("status.json");
        let then: jiff::Timestamp = status["updated"].as_str().unwrap().parse().unwrap();
        let offset_s = then.duration_since(jiff::Timestamp::now()).as_secs();
        fs::write(dir.path().join("clock"), offset_s.to_string()).unwrap();
        install_library("clock.c", &dir.path().join("clock.so"));
        Self(dir)
    }

    fn worker(&self) -> Command {
        let dir = self.0.path();
        let mut command = worker();
        command
            .current_dir(dir)
            .env("LD_PRELOAD", dir.join("clock.so"))
            .env("CLOCK_OFFSET_FILE", dir.join("clock"))
            .env("CLOCK_JUMP_FILE", dir.join("jump"));
        command
    }

    /// It has no snapshot of the chain, so it serves what it has and decides nothing.
    fn start(&self) -> Running {
        Running::start(self.worker().arg("run"), self.0.path().join("log"))
    }
}

/// A later release may add fields, but it must keep each one with its value.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            for (key, field) in fields {
                let path = format!("{path}/{key}");
                let kept = now.get(key).unwrap_or_else(|| panic!("{path} is gone"));
                if !(field.is_string() && CHANGING_FIELDS.contains(&key.as_str())) {
                    assert_keeps(kept, field, &path);
                }
            }
        }
        Value::Array(names) if path.ends_with("/required") => {
            let kept = now.as_array().unwrap();
            assert!(names.iter().all(|name| kept.contains(name)), "{path}");
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (place, item) in items.iter().enumerate() {
                assert_keeps(&now[place], item, &format!("{path}/{place}"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// The `--help` of a command and of each subcommand, each under its command line.
fn help_pages(program: &Path, words: &[&str]) -> Vec<String> {
    let mut command = Command::new(program);
    let page = run(command.args(words).arg("--help").env_clear())
        .expect(0, "")
        .stdout;
    let name = program.file_name().unwrap().to_str().unwrap();
    let line = [&[name], words].concat().join(" ");
    let mut pages = vec![format!("$ {line} --help\n{page}")];
    let listing = page.lines().skip_while(|line| *line != "Commands:").skip(1);
    for line in listing.take_while(|line| !line.is_empty()) {
        let subcommand = line.split_whitespace().next().unwrap();
        if subcommand != "help" {
            pages.extend(help_pages(program, &[words, &[subcommand]].concat()));
        }
    }
    pages
}

/// The flags, by command line.
fn flags_by_command(pages: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut flags = BTreeMap::<_, BTreeSet<_>>::new();
    let mut command = "";
    for line in pages.lines() {
        if let Some(next) = line.strip_prefix("$ ") {
            command = next;
            flags.entry(command).or_default();
        } else if let Some(flag) = line.strip_prefix("      --") {
            let flag = flag.split([' ', '[']).next().unwrap();
            flags.entry(command).or_default().insert(flag);
        }
    }
    flags
}

#[test]
fn every_released_command_keeps_its_flags() {
    let programs = ["reax-worker", "reax-engine-eval", "reax-runner"];
    let pages = programs.map(|name| help_pages(&runner_path().with_file_name(name), &[]));
    let help = pages.concat().join("\n");

    let released_help = released("help.txt");
    let released_flags = flags_by_command(&released_help);
    assert!(released_flags["reax-worker run --help"].contains("config"));
    let flags = flags_by_command(&help);
    for (command, then) in released_flags {
        let lost: Vec<_> = then.difference(&flags[command]).collect();
        assert!(lost.is_empty(), "{command}: {lost:?}");
    }
    insta::assert_snapshot!("help", help);
}

#[test]
fn the_released_store_has_the_same_status() {
    let folder = ReleasedFolder::unpack();
    let mut status = run(folder.worker().args(["status", "--json"]))
        .expect(0, "")
        .json();
    let mut released = released_json("status.json");
    // It promised 170 days from the three draws of its first day.
    let days_left = status["pool"]["days_left"].clone();
    assert!(days_left.as_f64() < Some(30.0), "{days_left}");
    released["pool"]["days_left"] = days_left;
    assert_keeps(&status, &released, "");
    status["updated"] = "the time of day".into();
    insta::assert_snapshot!("status", format!("{status:#}"));
}

#[test]
fn the_released_routes_and_fields_are_still_served() {
    let folder = ReleasedFolder::unpack();
    let mut document = folder.start().get("/openapi.json");
    assert_keeps(&document, &released_json("openapi.json"), "");
    document["info"]["version"] = "the worker's version".into();
    insta::assert_snapshot!("openapi", format!("{document:#}"));
}

#[test]
fn the_released_log_is_served_byte_for_byte_and_passes_the_audit() {
    let folder = ReleasedFolder::unpack();
    let running = folder.start();
    let url = format!("http://{}", running.address);
    let status = released_json("status.json");
    let source = [
        "--url",
        &url,
        "--key",
        status["public_key"].as_str().unwrap(),
    ];

    let follow = [
        "follow",
        "--once",
        "--state-dir",
        "validator",
        "--log",
        "copy",
    ];
    run(folder.worker().args(follow).args(source)).expect(0, "");
    let log = released("log.jsonl");
    let copy = fs::read_to_string(folder.0.path().join("copy")).unwrap();
    assert!(copy.starts_with(&log));
    assert!(log.contains(r#"{"scored":"#) && log.contains(r#"{"session_closed":"#));

    let audit = run(folder.worker().args(["audit", "--json"]).args(source));
    assert_eq!(
        audit.expect(0, "").json()["tally"]["draws"],
        status["draws"]
    );
}
