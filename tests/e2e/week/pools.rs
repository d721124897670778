//! Topping a pool up, measuring a new version and switching to it.

use std::fs;
use std::path::Path;

use reax_jobs::model::samples;
use reax_rules::model::SandboxKind;
use sealed_pools::{GenerateOptions, generate_pool};
use serde_json::{Value, json};

use super::*;

fn rows(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.lines()
        .filter(|line| !line.is_empty())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn write(path: &Path, rows: &[Value]) {
    fs::write(
        path,
        rows.iter()
            .map(|row| format!("{row}\n"))
            .collect::<String>(),
    )
    .unwrap();
}

/// The same item with another id and another state.
fn fresh(row: &Value) -> Value {
    let mut row = row.clone();
    row["state"] = json!([row["state"], row["id"], "new"]);
    row["id"] = format!("new-{}", row["id"].as_str().unwrap()).into();
    row
}

#[test]
fn a_low_pool_is_warned_of_and_is_topped_up_with_new_items_only() {
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("draw", "v5_use_limit", 1);
    site.set_rule("draw", "n_items", 72);
    site.enter(1, "expert");
    let mut running = site.start();
    running.wait_for_log("the pool will be used up in about");
    eventually("the metric", || {
        running
            .text("/metrics")
            .contains("\nreax_pool_low 1\n")
            .then_some(())
    });
    running.wait_for_status(1, "pending_confirm");
    site.owner("status", "")
        .says("Warning: the pool will be used up");
    site.owner("pool status", "").says("Warning: that is about");

    let files = [
        "v51.T.jsonl",
        "v51.N.jsonl",
        "generalist/sealed/sealed.jsonl",
    ]
    .map(|name| site.path("pools").join(name));
    let mut live = rows(&files[0]);
    let drawn = site.items_of(1);
    let retired = live.remove(
        live.iter()
            .position(|row| drawn.iter().any(|id| row["id"] == **id))
            .unwrap(),
    );
    write(&files[0], &live);
    let before = files.each_ref().map(|file| fs::read(file).unwrap());
    let with = |row: &Value, key: &str, value: Value| {
        let mut row = row.clone();
        row[key] = value;
        row
    };
    let mut respelt = with(&live[0], "id", "other".into());
    respelt["questions"][0]["instructions"] = format!(
        "  {}",
        live[0]["questions"][0]["instructions"]
            .as_str()
            .unwrap()
            .to_uppercase()
    )
    .into();
    for (row, defect) in [
        (
            with(&fresh(&live[1]), "id", live[1]["id"].clone()),
            "new.jsonl:2: it has the `id` of",
        ),
        (respelt, "v51.T.jsonl:1"),
        (
            with(&retired, "id", "other".into()),
            "state and questions of a retired item",
        ),
        (
            with(&fresh(&retired), "id", retired["id"].clone()),
            "`id` of a retired item",
        ),
        (
            with(&fresh(&live[2]), "id", "other".into()),
            "of new.jsonl:1",
        ),
        (
            with(&fresh(&live[3]), "task_type", "unheard".into()),
            "make a new version",
        ),
        (json!({"id": "x"}), "new.jsonl:2: `part` is missing"),
    ] {
        write(&site.path("new.jsonl"), &[fresh(&live[2]), row]);
        site.owner("pool add new.jsonl", "").expect(1, defect);
    }
    let new: Vec<_> = files
        .iter()
        .flat_map(|file| rows(file))
        .map(|row| format!("{}\r\n\r\n", fresh(&row)))
        .collect();
    fs::write(site.path("new.jsonl"), format!("\u{feff}{}", new.concat())).unwrap();
    site.owner("pool add new.jsonl --dry-run", "")
        .expect(0, "")
        .says(&format!("would add {} items", new.len()));
    assert!(before == files.each_ref().map(|file| fs::read(file).unwrap()));

    site.owner("pool add new.jsonl", "")
        .expect(0, "")
        .says("draws left");
    eventually("the metric", || {
        running
            .text("/metrics")
            .contains("\nreax_pool_low 0\n")
            .then_some(())
    });
    site.enter(2, "expert");
    running.wait_for_status(2, "pending_confirm");
    let second = site.items_of(2);
    assert!(
        second.iter().any(|id| id.starts_with("new-"))
            && second.iter().all(|id| !drawn.contains(id))
    );
}

#[test]
fn a_new_version_gets_its_panel_and_restarts_the_entries_under_way_when_it_starts() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    let running = site.start();
    let old =
        running.wait_for_status(1, "pending_confirm")["results"][0]["run"]["pool_version"].take();

    let size = GenerateOptions {
        items_per_type: 80,
        v4_items: 500,
        seed: Some(7),
    };
    generate_pool(&site.path("next"), &size).unwrap();
    site.owner("pool activate --dir next --at now", "")
        .expect(1, "is in use");
    let config = site.path("next/v51.config.json");
    fs::write(
        &config,
        fs::read_to_string(&config)
            .unwrap()
            .replace(old.as_str().unwrap(), "second"),
    )
    .unwrap();
    fs::remove_file(site.path("next/v51.panel.json")).unwrap();
    site.owner("pool activate --dir next --at now", "")
        .expect(1, "panel statistics");

    let stock = samples::TRAINED.map(|name| {
        samples::write(name, &site.model_dir(name)).unwrap();
        format!("{}  # {name}\r\n", model_ref(name))
    });
    fs::write(site.path("stock.txt"), stock[..2].concat()).unwrap();
    site.owner("pool panel --dir next --models stock.txt", "")
        .expect(2, "3 models or more");
    fs::write(
        site.path("stock.txt"),
        format!("\u{feff}\r\n{}", stock.concat()),
    )
    .unwrap();
    assert_eq!(exit_of_an_interrupted_panel(&site), Some(3));
    let ran = site
        .owner("pool panel --dir next --models stock.txt", "")
        .expect(0, "");
    let panel = ran.json();
    let totals = ran
        .stderr
        .lines()
        .filter_map(|line| line.split_once(" scores "));
    let totals: Vec<f64> = totals
        .map(|halves| halves.1.split(',').next().unwrap().parse().unwrap())
        .collect();
    let mean = |part: &str| panel[part]["mean"].as_f64().unwrap();
    assert!(
        (totals.iter().sum::<f64>() / 3.0 - 0.6 * mean("T") - 0.4 * mean("N")).abs() < 0.01,
        "{panel} {totals:?}"
    );
    assert!(panel["T"]["sd"].as_f64().unwrap() > 10.0 && panel["Pub"].is_object());
    assert_eq!(site.item_uses(), 100);
    site.owner("pool panel --dir next --models stock.txt", "")
        .expect(1, "exists already");

    let path = site.path("next/v51.N.jsonl");
    let drawn = site.items_of(1);
    let kept = rows(&path);
    let mut renamed = rows(&path);
    renamed
        .iter_mut()
        .find(|row| drawn.iter().any(|id| row["id"] == **id))
        .unwrap()["id"] = "other".into();
    write(&path, &renamed);
    site.owner("pool activate --dir next --at now", "")
        .expect(1, "1 of its items have been drawn under other ids")
        .expect(
            1,
            &format!(
                "next/v51.N.jsonl:{}\n",
                1 + renamed.iter().position(|row| row["id"] == "other").unwrap()
            ),
        );
    write(&path, &kept);
    site.owner("pool activate --dir next --at 2020-01-01T00:00Z", "")
        .expect(2, "it has passed");
    site.owner("pool activate --dir next --at 2999-01-01T00:00Z", "")
        .expect(0, "")
        .says("from Tue 2999-01-01");
    site.owner("pool status --json", "")
        .says(old.as_str().unwrap());
    assert_eq!(site.status()["draws"], 1);

    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(5);
    site.owner(&format!("pool activate --dir next --at {soon}"), "sooner")
        .expect(0, "");
    let entry = running.wait_for("/v1/entries/1", |entry| entry["results"][1].is_object());
    let result = &entry["results"][1];
    assert!(
        result["kind"] == "first" && result["run"]["pool_version"] == "second",
        "{entry:#}"
    );
    assert!(
        result["at"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            > soon
    );
    assert_eq!(
        entry["evidence"]["gain"], result["over_base"]["gain"],
        "the first version's draw is not pooled"
    );
    assert!(
        site.items_of(2).iter().all(|id| !drawn.contains(id)),
        "the least used come first"
    );
    site.owner("replay 1", "")
        .expect(0, "")
        .says("draw 2 (pool second");
    site.verify(&running);
}

/// The signal comes while the command waits for the GPU.
fn exit_of_an_interrupted_panel(site: &Site) -> Option<i32> {
    let gpu_lock = fs::File::create(site.path("gpu.lock")).unwrap();
    gpu_lock.lock().unwrap();
    let mut command = site.command(&["pool", "panel", "--dir", "next", "--models", "stock.txt"]);
    let mut panel = Running::spawn(command.current_dir(site.path("")), site.path("panel.log"));
    panel.wait_for_log("waiting for a turn on the GPU");
    panel.terminate()
}

#[test]
fn a_retired_item_is_never_drawn_or_published_and_its_draws_still_replay() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "novice");
    site.cycle(&clock);
    let drawn = site.items_of(1);
    let all = rows(&site.path("pools/v51.T.jsonl"));
    let retired = Vec::from_iter(all.iter().step_by(2).map(|row| row["id"].as_str().unwrap()));
    let list = |more: &str| {
        let text = format!(
            "\u{feff}{}\r\n\r\n{}\r\n{more}",
            retired[1..].join("\r\n"),
            json!({"id": retired[0], "why": "key"})
        );
        fs::write(site.path("bad.txt"), text).unwrap();
    };
    list("mistyped");
    site.owner("pool retire bad.txt", "wrong keys")
        .expect(1, &format!("bad.txt:{}: no pool", retired.len() + 2));
    list("");
    site.owner("pool retire bad.txt --dry-run", "wrong keys")
        .expect(0, "")
        .says("Would record");
    assert!(site.store().retired_items().unwrap().is_empty());
    site.owner("pool retire bad.txt", "wrong keys")
        .expect(0, "")
        .says(&format!("retired {} items", retired.len()));

    site.owner("pool retire bad.txt", "again")
        .expect(1, "out for good already");
    site.owner("pool retire pools/v51.T.jsonl", "the wrong file")
        .expect(1, "no draw left");
    site.enter(2, "novice");
    site.cycle(&clock);
    let is_retired = |id: &String| retired.contains(&id.as_str());
    assert!(drawn.iter().any(is_retired) && !site.items_of(2).iter().any(is_retired));
    site.set_time(clock.now());
    site.owner("replay 1", "").expect(0, "");
    site.owner("pool reveal --out shown.jsonl", "")
        .expect(0, "");
    let running = site.start();
    assert_eq!(
        running.get("/v1/orders")["items"][0]["reason"],
        "wrong keys"
    );
    let public = ["signed-log.jsonl", "shown.jsonl"]
        .map(|name| fs::read_to_string(site.path(name)).unwrap())
        .concat();
    assert!(retired.iter().all(|id| !public.contains(id)));
    site.verify(&running);
}
