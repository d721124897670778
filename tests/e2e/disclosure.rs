//! `disclose`, and what `audit --disclosure` makes of an honest and of a false one.

use std::fs;

use reax_common::clock::Clock;
use reax_rules::model::SandboxKind;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::forger::{Forger, decide_last_again, log_entries};
use crate::support::*;

const OPENED: usize = 30;

/// UID 1 has won the title, and UID 2 has beaten it on two draws.
fn contested() -> Site {
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("disclosure", "items", OPENED as i64);
    let clock = Clock::default();
    site.enter(1, "adept");
    site.crown(&clock);
    site.enter(2, "expert");
    site.cycle(&clock);
    site.cycle_when_due(&clock);
    assert_eq!(site.entry(2)["status"], "confirmed");
    site
}

fn retired(site: &Site) -> Vec<String> {
    let mut usage = site.store().usage().unwrap();
    usage.retain(|_, uses| uses.count == u32::MAX);
    let mut ids: Vec<_> = usage.into_keys().collect();
    ids.sort();
    ids
}

fn audit(forger: &Forger, site: &Site, file: &Value, flags: &[&str]) -> Ran {
    let path = site.path("audited.json");
    fs::write(&path, format!("\u{feff}{file:#}\r\n")).unwrap();
    forger.audit(&[&["--disclosure", path.to_str().unwrap()], flags].concat())
}

fn rerun(forger: &Forger, site: &Site, file: &Value) -> Ran {
    let models = site.path("models");
    let flags = [
        "--rerun",
        "--sandbox",
        "process",
        "--device",
        "cpu",
        "--models",
        models.to_str().unwrap(),
    ];
    audit(forger, site, file, &flags)
}

fn disclose(site: &Site, to: &str) -> Value {
    site.owner(&format!("disclose 2 --to {to}"), "")
        .expect(0, "");
    serde_json::from_slice(&fs::read(site.path(to)).unwrap()).unwrap()
}

#[test]
fn a_disclosure_gives_the_scores_again_retires_its_items_and_cannot_be_drawn_twice() {
    let mut site = contested();
    site.owner("backup before", "").expect(0, "");
    site.owner("disclose 2 --to missing/folder.json", "")
        .expect(2, "cannot write");
    assert_eq!(retired(&site), [""; 0]);
    let running = site.start();
    let file = disclose(&site, "first.json");
    site.verify(&running);
    assert_eq!(running.get("/v1/orders")["items"][0]["order"], "disclose");
    drop(running);
    site.owner("disclose 2 --to first.json", "")
        .expect(1, "exists already");

    let opened = file["draws"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|draw| draw["opened"].as_array().unwrap());
    let id_of = |item: &Value| {
        serde_json::from_str::<Value>(item["row"].as_str().unwrap()).unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let mut opened: Vec<_> = opened.map(id_of).collect();
    opened.sort();
    assert_eq!((opened.len(), &opened), (OPENED, &retired(&site)));
    let text = file.to_string();
    let drawn = [3, 4].map(|draw| site.items_of(draw)).concat();
    assert!(
        drawn
            .iter()
            .all(|id| opened.contains(id) == text.contains(&format!("\"{id}\\\"")))
    );

    // Another hash in the snapshot file gives no second sample.
    let snapshot = fs::read_to_string(site.path("commitments.json")).unwrap();
    fs::write(
        site.path("commitments.json"),
        snapshot.replace("0x0101", "0x0202"),
    )
    .unwrap();
    assert!(disclose(&site, "second.json") == file);

    let forger = Forger::of(&site);
    forger.serve(&log_entries(&site));
    let report = rerun(&forger, &site, &file).expect(0, "").stdout;
    assert!(
        report.contains("on 2 draws follow from the marks of 200 items, of which 30 are opened"),
        "{report}"
    );
    assert_eq!(
        report.matches("questions here, within").count(),
        3,
        "{report}"
    );

    // A worker that is restored from before the disclosure retires the same items.
    fs::rename(site.path("signed-log.jsonl"), site.path("log.jsonl")).unwrap();
    for name in ["store.sqlite-wal", "store.sqlite-shm"] {
        fs::remove_file(site.path(name)).ok();
    }
    fs::copy(site.path("before/store.sqlite"), site.path("store.sqlite")).unwrap();
    site.owner("catch-up --log log.jsonl", "").expect(0, "");
    assert_eq!(retired(&site), opened);
    site.enter(3, "novice");
    site.admit();
    site.owner("disclose 3 --to none.json", "")
        .expect(1, "no result on a draw");
}

#[test]
fn a_false_mark_row_answer_or_choice_of_items_fails() {
    let site = contested();
    let file = disclose(&site, "disclosure.json");
    let forger = Forger::of(&site);
    let entries = log_entries(&site);
    forger.serve(&entries);
    type Change = fn(&mut Value);
    let changes: [(&str, Change); 7] = [
        ("do not lead to the root", |draw| {
            draw["marks"]["items"][0]["runs"][1]["marks"][0] = "unusable".into()
        }),
        ("do not lead to the root", |draw| {
            draw["marks"]["scale"]["panel"]["t"]["sd"] = 1.0.into()
        }),
        ("other runs than", |draw| {
            draw["runs"].as_array_mut().unwrap().swap(0, 2)
        }),
        ("was not in the draw's pool", |draw| {
            draw["opened"][0]["row"] = "{}".into()
        }),
        ("are not the sealed ones", |draw| {
            draw["opened"][0]["opening"]["answers"][0][0][0] = 0.5.into()
        }),
        ("other items than the block's hash chooses", |draw| {
            drop(draw["opened"].as_array_mut().unwrap().pop())
        }),
        ("has no disclosure of these draws", |draw| {
            draw["draw"] = 1.into()
        }),
    ];
    for (defect, change) in changes {
        let mut file = file.clone();
        change(&mut file["draws"][0]);
        audit(&forger, &site, &file, &[]).expect(1, defect);
    }
    audit(&forger, &site, &json!([]), &[]).expect(2, "cannot read the disclosure");

    // Figures that agree with each other, but not with the roots.
    let (order, earlier) = entries.split_last().unwrap();
    let last_draw = earlier
        .iter()
        .rposition(|entry| entry.to_string().contains("answers_sealed"));
    for (pointer, change, defect) in [
        ("/over_base/gain", 3.0, "for the gain over the base"),
        ("/over_holder/se", -2.5, "for the SE against the holder"),
    ] {
        let mut entries = earlier[..=last_draw.unwrap()].to_vec();
        let pointer = format!("/record/decision/outcome/draw/servings/2/answered{pointer}");
        let figure = entries.last_mut().unwrap().pointer_mut(&pointer).unwrap();
        *figure = (figure.as_f64().unwrap() + change).into();
        decide_last_again(&mut entries);
        entries.push(order.clone());
        forger.serve(&entries);
        forger.audit(&[]).expect(0, "");
        audit(&forger, &site, &file, &[]).expect(1, defect);
    }
}

#[test]
fn answers_that_the_model_never_gave_fail_only_when_it_answers_again() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    fs::write(site.path("host-drifts"), "").unwrap();
    site.enter(2, "expert");
    site.run_once().expect(0, "");
    let file = disclose(&site, "disclosure.json");
    let forger = Forger::of(&site);
    forger.serve(&log_entries(&site));
    audit(&forger, &site, &file, &[]).expect(0, "");
    rerun(&forger, &site, &file).expect(1, "from the worker's, and --tolerance is 0.05");

    Site::package(2, "novice", &site.model_dir("uid2"));
    rerun(&forger, &site, &file).expect(1, "not those that the log has admitted");

    let store = Connection::open(site.path("store.sqlite")).unwrap();
    store.execute("UPDATE runs SET answers = '[]'", []).unwrap();
    site.owner("disclose 2 --to again.json", "")
        .expect(1, "not those of the logged roots");
}

#[test]
fn a_crowning_is_disclosed_only_if_the_rulebook_asks_for_that() {
    for is_asked in [false, true] {
        let mut site = Site::new(SandboxKind::Process);
        if is_asked {
            site.set_rule("disclosure", "after_crowning", true);
        }
        let clock = Clock::default();
        site.enter(2, "expert");
        site.crown(&clock);
        let path = site.path("state/disclosures/uid-2-draw-2.json");
        assert_eq!(path.exists(), is_asked);
        assert_eq!(retired(&site).len(), if is_asked { 150 } else { 0 });
        if !is_asked {
            continue;
        }
        let file = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        site.cycle(&clock);
        assert!(fs::read(&path).unwrap() == file);

        let forger = Forger::of(&site);
        let mut entries = log_entries(&site);
        forger.serve(&entries);
        audit(&forger, &site, &serde_json::from_slice(&file).unwrap(), &[]).expect(0, "");
        entries.pop();
        forger.serve(&entries);
        let report = forger.audit(&[]).expect(0, "").stdout;
        assert!(
            report.contains("asks for a disclosure of UID 2"),
            "{report}"
        );
    }
}
