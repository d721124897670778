//! `pool generate`, `pool check` and `pool status`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;
use tempfile::tempdir;

use crate::support::{Ran, run, worker};

const SMALL: &str = "--items-per-type 70 --v4-items 400";

fn in_dir(dir: &Path, arguments: &str) -> Ran {
    run(worker().current_dir(dir).args(arguments.split(' ')))
}

fn status(dir: &Path, arguments: &str) -> Value {
    serde_json::from_str(&in_dir(dir, arguments).expect(0, "").stdout).unwrap()
}

#[test]
fn a_generated_pool_is_valid_and_says_how_long_it_lasts() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    in_dir(dir, &format!("pool generate --out p {SMALL}")).expect(0, "can be trained on");
    assert!(
        in_dir(dir, "pool check --dir p")
            .expect(0, "")
            .stdout
            .contains("is valid")
    );
    let table = in_dir(dir, "pool status --dir p").expect(0, "").stdout;
    assert!(
        table.contains("draws left: 12; tool_choice runs out first"),
        "{table}"
    );
    let report = status(dir, "pool status --dir p --json");
    assert_eq!(report["draws_left"], 12);
    assert_eq!(report["first_out"], "tool_choice");
    in_dir(dir, "pool generate --out p").expect(1, "never overwritten");
    in_dir(dir, "pool generate --out q --items-per-type 0").expect(2, "items per type");
}

#[test]
fn a_seed_makes_a_public_set() {
    let dir = tempdir().unwrap();
    let rows = |out: &str, flags: &str| {
        in_dir(
            dir.path(),
            &format!("pool generate --out {out} {SMALL}{flags}"),
        )
        .expect(0, "");
        fs::read_to_string(dir.path().join(out).join("v51.T.jsonl")).unwrap()
    };
    assert!(rows("a", " --seed 7") == rows("b", " --seed 7"));
    assert!(rows("c", "") != rows("d", ""));
}

#[test]
fn check_fails_on_a_short_type_a_bad_row_and_an_open_file() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    in_dir(
        dir,
        "pool generate --out p --items-per-type 64 --v4-items 400",
    )
    .expect(0, "");
    in_dir(dir, "pool check --dir p").expect(1, "\"tool_choice\" can supply 64 of the 65");
    in_dir(dir, "pool status --dir p").says("Even with no item used, task type");

    let file = dir.join("p/v51.N.jsonl");
    fs::write(&file, "\n{\"id\": \"canary\", \"tier\": \"canary\"}\n").unwrap();
    let refusal = in_dir(dir, "pool check --dir p").expect(1, "v51.N.jsonl:2: `tier`");
    assert!(!refusal.stderr.contains("canary"));

    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    in_dir(dir, "pool check --dir p").expect(1, "chmod 600 p/v51.N.jsonl");
}

#[test]
fn with_a_config_the_status_follows_its_rules_and_use_counts() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    in_dir(dir, "init .").expect(0, "");
    in_dir(dir, &format!("pool generate {SMALL}")).expect(0, "");
    in_dir(dir, "pool check").expect(0, "");

    let rules = "[[rulebook]]\nstarts = \"2020-01-01T00:00:00Z\"\ndraw = { v5_use_limit = 3 }\n";
    fs::write(dir.join("worker.toml"), rules).unwrap();
    assert_eq!(status(dir, "pool status --json")["draws_left"], 3);

    let store = rusqlite::Connection::open(dir.join("store.sqlite")).unwrap();
    for line in fs::read_to_string(dir.join("pools/v51.N.jsonl"))
        .unwrap()
        .lines()
    {
        let row: Value = serde_json::from_str(line).unwrap();
        if row["task_type"] == "weekday" {
            store
                .execute(
                    "INSERT INTO item_uses VALUES (?1, 2, 0)",
                    [row["id"].as_str()],
                )
                .unwrap();
        }
    }
    let report = status(dir, "pool status --json");
    assert_eq!(report["draws_left"], 1);
    assert_eq!(report["first_out"], "weekday");
}

#[test]
fn check_names_the_lines_of_near_duplicates_and_lists_them_for_retiring() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    in_dir(dir, "init .").expect(0, "");
    in_dir(dir, &format!("pool generate --seed 1 {SMALL}")).expect(0, "");
    let file = dir.join("pools/v51.T.jsonl");
    let text = fs::read_to_string(&file).unwrap();
    let mut rows: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    let story: String = (0..40).map(|number| format!("word{number} ")).collect();
    rows[2]["state"] = story.as_str().into();
    rows[5] = rows[2].clone();
    rows[5]["id"] = "the-repeat".into();
    rows[5]["state"] = story.replace("word20", "other").into();
    fs::write(
        file,
        String::from_iter(rows.iter().map(|row| format!("{row}\n"))),
    )
    .unwrap();

    let ran = in_dir(dir, "pool check --out repeats.jsonl").expect(0, "");
    let ran = ran
        .says("near-duplicates")
        .says("v51.T.jsonl:3, ")
        .says("v51.T.jsonl:6");
    assert!(!ran.stdout.contains("the-repeat") && !ran.stdout.contains("word1"));
    let repeats = fs::read_to_string(dir.join("repeats.jsonl")).unwrap();
    assert!(repeats.contains("the-repeat"), "{repeats}");
    in_dir(dir, "pool retire repeats.jsonl --reason repeats").expect(0, "");
    let after = in_dir(dir, "pool check").expect(0, "").stdout;
    assert!(!after.contains("near-duplicates"), "{after}");
}
