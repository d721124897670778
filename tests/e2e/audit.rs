//! The public log: what it commits to, and what `audit` makes of an honest and of a doctored one.

use std::fs;

use reax_common::clock::Clock;
use reax_rules::model::{DrawNumber, SandboxKind};
use serde_json::{Value, json};

use crate::support::forger::{Forger, log_entries, signed_anew};
use crate::support::mock_node::{BLOCK, MockNode, hash_of, raw};
use crate::support::*;

fn kinds(site: &Site) -> Vec<String> {
    let kind = |line: &Value| {
        line["record"]
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap()
            .clone()
    };
    log_entries(site).iter().map(kind).collect()
}

fn audit(url: &str, site: &Site, flags: &[&str]) -> Ran {
    run(worker()
        .args([
            "audit",
            ANY_DATE,
            "--url",
            url,
            "--key",
            site.status()["public_key"].as_str().unwrap(),
        ])
        .args(flags))
}

#[test]
fn an_honest_log_passes_and_each_kind_of_doctoring_is_named() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    site.enter(2, "novice");
    site.crown(&clock);
    site.withdraw(2);
    site.enter(3, "adept");
    site.cycle(&clock);
    let running = site.start();
    let report = audit(&format!("http://{}", running.address), &site, &["--json"]).expect(0, "");
    let tally = serde_json::from_str::<Value>(&report.stdout).unwrap()["tally"].clone();
    assert_eq!(
        (
            &tally["draws"],
            &tally["draws_on_known_blocks"],
            &tally["rulebooks"]
        ),
        (&json!(3), &json!(3), &json!(1))
    );
    assert!(tally["decisions"].as_u64().unwrap() >= 8, "{tally}");

    let forger = Forger::of(&site);
    let sign = |entries: &[Value]| signed_anew(&forger.key, entries).0;
    let honest = sign(&log_entries(&site));
    let signed_anew = |lines: &[Value]| {
        sign(&Vec::from_iter(
            lines.iter().map(|line| line["entry"].clone()),
        ))
    };
    let kinds = kinds(&site);
    let place = |kind: &str| kinds.iter().position(|logged| logged == kind).unwrap();
    let text = |lines: &[Value]| json!(lines).to_string();
    let edited = |from: &str, to: &str| {
        assert!(text(&honest).contains(from));
        serde_json::from_str::<Vec<Value>>(&text(&honest).replacen(from, to, 1)).unwrap()
    };
    let without = |place: usize| [&honest[..place], &honest[place + 1..]].concat();
    let serve = |lines: &[Value]| {
        forger.serve_lines(lines);
        forger.audit(&[])
    };
    serve(&signed_anew(&honest)).expect(0, "");
    let claims_future = signed_anew(&edited(r#""known":1000"#, r#""future":1000"#));
    assert!(
        serve(&claims_future)
            .expect(0, "")
            .stdout
            .contains("known beforehand: 3")
    );
    let crowned_other = edited(r#""holders":[1]}}"#, r#""holders":[2]}}"#);
    serve(&crowned_other).expect(1, "signature");
    serve(&without(3)).expect(1, "entry 4: it does not follow");
    for (lines, defect) in [
        (crowned_other, "but its figures give {\"crowned\""),
        (
            edited(r#""pass_z":2.0"#, r#""pass_z":50.0"#),
            "but its figures give {\"close_call\"",
        ),
        (
            edited(r#"{"draw":{"draw":2"#, r#"{"draw":{"draw":3"#),
            "number is not the next",
        ),
        (
            edited(r#""members":[1,2]"#, r#""members":[2]"#),
            "do not call for this draw",
        ),
        (
            edited(r#""known":1000"#, r#""future":1001"#),
            "another block than it named",
        ),
        (
            edited(r#""planned":"2"#, r#""planned":"3"#),
            "do not call for this draw",
        ),
        (without(place("pool")), "precedes its pool's root"),
        (without(place("seeded")), "without its seed"),
    ] {
        serve(&signed_anew(&lines)).expect(1, defect);
    }
    forger.mock.put(
        "/v1/remote/spec-state.json",
        request(&running.address, "GET /v1/remote/spec-state.json", "").into(),
    );
    serve(&honest[..honest.len() - 1]).expect(1, "that this log lacks");
}

#[test]
fn a_draw_is_logged_before_its_block_is_made_and_is_abandoned_if_its_pool_changes() {
    let mut site = Site::new(SandboxKind::Process);
    let node = MockNode::with_uids(2);
    Site::package(1, "expert", &site.model_dir("entry"));
    node.change(|chain| chain.commit(1, &[raw(model_ref("entry").commitment_text())]));
    node.change(|chain| chain.unfinalised = 2);
    site.set("chain", "endpoints", vec![node.url.clone()]);
    let mut running = site.start();
    running.wait_for_log("draw 1: first draw");
    assert_eq!(kinds(&site).last_chunk().unwrap(), &["pool", "draw"]);
    assert_eq!(
        log_entries(&site).pop().unwrap()["record"]["draw"]["seed_block"],
        json!({"future": BLOCK + 3})
    );
    assert_eq!(running.terminate(), Some(0));

    let rows = site.path("pools/v51.T.jsonl");
    fs::write(
        &rows,
        fs::read_to_string(&rows)
            .unwrap()
            .split_once('\n')
            .unwrap()
            .1,
    )
    .unwrap();
    node.change(|chain| chain.advanced = 3);
    let mut running = site.start();
    running.wait_for_log("draw 2: first draw");
    node.change(|chain| chain.advanced = 50);
    running.wait_for_log("is pending_confirm");
    assert_eq!(
        site.store()
            .draw(DrawNumber(2))
            .unwrap()
            .unwrap()
            .block_hash,
        hash_of(BLOCK + 6)
    );
    assert_eq!(
        kinds(&site)
            .iter()
            .filter(|logged| *logged == "pool")
            .count(),
        2
    );
    let report = audit(&format!("http://{}", running.address), &site, &[])
        .expect(0, "")
        .stdout;
    assert!(
        report.contains("Draws: 2; abandoned: 1; seeded by a block that was known beforehand: 0"),
        "{report}"
    );
}

#[test]
fn only_retired_items_are_revealed_each_with_a_proof_and_none_returns() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.set_rule("draw", "v5_use_limit", 1);
    site.enter(1, "expert");
    site.cycle(&clock);
    let out = site.path("revealed.jsonl");
    let reveal = || run(&mut site.command(&["pool", "reveal", "--out", out.to_str().unwrap()]));
    assert!(
        reveal().expect(0, "").stdout.contains("wrote 90 retired"),
        "the ten public items have uses left"
    );
    reveal().expect(1, "exists already");
    let text = fs::read_to_string(&out).unwrap();
    let drawn = site.items_of(1);
    let usage = site.store().usage().unwrap();
    for line in text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let id = serde_json::from_str::<Value>(line["row"].as_str().unwrap()).unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned();
        assert!(drawn.contains(&id) && usage[&id].count == u32::MAX);
    }

    let running = site.start();
    let check = || {
        audit(
            &format!("http://{}", running.address),
            &site,
            &["--revealed", out.to_str().unwrap()],
        )
    };
    fs::write(&out, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).unwrap();
    assert!(
        check()
            .expect(0, "")
            .stdout
            .contains("a logged root proves: 90")
    );
    fs::write(&out, text.replacen("expected", "Expected", 1)).unwrap();
    check().expect(1, "revealed.jsonl:1: no root");
}
