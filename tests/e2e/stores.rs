//! The sample store of each format, which every later release must open whole.

use std::fs::{self, File};
use std::path::Path;

use jiff::Timestamp;
use reax_rules::audit::{LOGIC_VERSION, Record};
use reax_rules::model::SandboxKind;
use reax_store::{Access, FORMAT, Journal, Private, Public, Store};
use reax_worker::config::paths;
use rusqlite::Connection;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// Later releases may say more, but nothing else.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            for (key, field) in fields {
                assert_holds(&now[key], field, &format!("{path}/{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (place, element) in items.iter().enumerate() {
                assert_holds(&now[place], element, path);
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// Each column of each table, and each index.
fn schema(store: &Path) -> Vec<String> {
    let query = "SELECT json_array(t.name, t.wr, t.strict, c.name, c.type, c.\"notnull\", c.dflt_value, c.pk)
        FROM pragma_table_list t JOIN pragma_table_info(t.name) c
        UNION SELECT json_array(name, tbl_name) FROM sqlite_schema WHERE type = 'index'
        ORDER BY 1";
    let connection = Connection::open(store).unwrap();
    let mut statement = connection.prepare(query).unwrap();
    let rows = statement.query_map([], |row| row.get(0)).unwrap();
    rows.map(Result::unwrap).collect()
}

fn sample_folder(format: usize) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let sample = File::open(repo_path(&format!("tests/stores/format-{format}.tar.gz"))).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(sample))
        .unpack(&dir)
        .unwrap();
    dir
}

#[test]
fn every_format_has_a_sample_that_opens_with_its_titles_results_use_counts_and_log() {
    for format in 1..=FORMAT {
        let dir = sample_folder(format);
        let path = |name: &str| dir.path().join(name);
        let expected: Value =
            serde_json::from_slice(&fs::read(path("expected.json")).unwrap()).unwrap();
        assert_eq!(expected["format"], format);

        let status = run(worker().args(["status", "--json"]).current_dir(&dir))
            .expect(0, "")
            .json();
        assert_holds(&status, &expected["status"], "");
        assert_eq!(
            path(&format!("store.sqlite.format-{format}")).exists(),
            format < FORMAT
        );
        Store::create(&path("fresh.sqlite")).unwrap();
        assert_eq!(schema(&path("store.sqlite")), schema(&path("fresh.sqlite")));
        let uses = Store::open_read_only(&path("store.sqlite"))
            .unwrap()
            .usage()
            .unwrap();
        assert_eq!(
            uses.values().map(|usage| usage.count).sum::<u32>(),
            expected["item_uses"]
        );

        let config = fs::read_to_string(path("worker.toml")).unwrap();
        fs::write(
            path("worker.toml"),
            config.replace(r#""docker""#, r#""process""#),
        )
        .unwrap();
        let running = Running::start(worker().arg("run").current_dir(&dir), path("log"));
        let audit = run(worker().args([
            "audit",
            "--json",
            "--url",
            &format!("http://{}", running.address),
        ]));
        assert!(
            audit.expect(0, "").json()["log"]["length"].as_u64()
                >= expected["log_entries"].as_u64()
        );
    }
}

#[test]
fn a_store_is_not_upgraded_under_a_worker_of_an_earlier_release() {
    let dir = sample_folder(2);
    let earlier_worker = Connection::open(dir.path().join("store.sqlite")).unwrap();
    let format = || earlier_worker.pragma_query_value(None, "user_version", |row| row.get(0));
    assert_eq!(format(), Ok(2));
    let status = || run(worker().arg("status").current_dir(&dir));

    status().expect(2, "stop that program");
    let report = run(worker().arg("doctor").current_dir(&dir)).stdout;
    assert!(
        report.contains("remedy: stop the worker of the earlier release"),
        "{report}"
    );
    assert_eq!(format(), Ok(2));
    assert!(!dir.path().join("store.sqlite.format-2").exists());

    drop(earlier_worker);
    status().expect(0, "upgrading the store from format 2");
}

#[test]
fn commands_that_start_together_upgrade_a_store_once() {
    let dir = sample_folder(2);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| run(worker().arg("status").current_dir(&dir)).expect(0, ""));
        }
    });
    let copy = Connection::open(dir.path().join("store.sqlite.format-2")).unwrap();
    let format = copy.pragma_query_value(None, "user_version", |row| row.get(0));
    assert_eq!(format, Ok(2));
}

#[test]
fn a_store_of_a_later_format_is_refused_and_left_alone() {
    let site = Site::new(SandboxKind::Process);
    // SQLite keeps `user_version` in the four bytes at 60.
    let mut bytes = fs::read(site.path("store.sqlite")).unwrap();
    bytes[63] += 1;
    fs::write(site.path("store.sqlite"), &bytes).unwrap();
    site.run_once().expect(
        2,
        &format!("has format {}, and this worker reads", FORMAT + 1),
    );
    assert!(fs::read(site.path("store.sqlite")).unwrap() == bytes);
}

#[test]
fn a_worker_does_not_write_to_the_log_of_a_later_logic() {
    let site = Site::new(SandboxKind::Process);
    let config = site.config();
    let access = Access::Signing(paths::read_signer(&config).unwrap());
    let later = Public {
        at: Timestamp::now(),
        rules: config.rules_now(),
        events: &[],
        records: &[Record::Finding {
            events: Vec::new(),
            logic: Some(LOGIC_VERSION + 1),
        }],
        private: Private::Nothing,
    };
    let mut journal = Journal::open(&config.store_path(), access).unwrap();
    journal.commit(later).unwrap();

    site.run_once().expect(2, "install the later release again");
    assert_eq!(site.store().log_length().unwrap(), 1);
}

#[test]
fn a_damaged_store_is_a_host_fault_and_can_still_be_backed_up() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "adept");
    site.admit();
    let connection = Connection::open(site.path("store.sqlite")).unwrap();
    connection
        .execute("UPDATE events SET event = '{' WHERE seq = 1", [])
        .unwrap();

    for command in ["status", "review"] {
        site.owner(command, "").expect(3, "damaged");
    }
    site.owner("backup copy", "").expect(0, "");
    site.run_once().expect(0, "repaired from its signed log");
}
