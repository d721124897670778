//! Nothing from the pool gets out.

use std::fs;

use reax_rules::model::SandboxKind;
use serde_json::Value;

use crate::support::*;

/// Both marks start with it, and `tests/gallery/snoops.sh` knows them.
const CANARY: &str = "canary7f3a";
const IN_IDS: &str = "canary7f3a-id";
const IN_PROMPTS: &str = "canary7f3a-prompt";

/// Marks every item's id and every question.
fn plant(site: &Site) {
    for file in [
        "v51.T.jsonl",
        "v51.N.jsonl",
        "generalist/sealed/sealed.jsonl",
    ] {
        let path = site.path("pools").join(file);
        let mark =
            |text: &mut Value, canary| *text = format!("{canary}{}", text.as_str().unwrap()).into();
        let mark_row = |line: &str| {
            let mut row: Value = serde_json::from_str(line).unwrap();
            mark(&mut row["id"], IN_IDS);
            let instructions = ["/questions/0/instructions", "/question/instructions"];
            let instructions = instructions
                .iter()
                .find(|at| row.pointer(at).is_some())
                .unwrap();
            mark(row.pointer_mut(instructions).unwrap(), IN_PROMPTS);
            format!("{row}\n")
        };
        let rows: String = fs::read_to_string(&path)
            .unwrap()
            .lines()
            .map(mark_row)
            .collect();
        fs::write(path, rows).unwrap();
    }
}

#[test]
fn a_canary_in_the_pool_reaches_no_response_and_no_log_even_if_the_runner_echoes() {
    for kind in sandbox_kinds() {
        let mut site = Site::new(kind);
        plant(&site);
        site.misbehave("echoes.sh");
        site.enter(1, "expert");
        fs::write(site.enter(2, "expert").join("echo-raw.json"), "{}").unwrap();
        fs::write(site.enter(3, "expert").join("echo-code.json"), "{}").unwrap();

        let running = site.start();
        eventually("the draw", || {
            let state = running.get("/v1/state");
            (state["draws"] != 0 && state["activity"] == "idle").then_some(())
        });
        assert!(running.get("/v1/entries/1")["score"].is_number());
        assert_eq!(
            running.log().matches("not allowed out").count(),
            2,
            "both echoes were seen"
        );
        assert!(site.items_of(1).iter().all(|id| id.starts_with(IN_IDS)));

        let document = running.get("/openapi.json");
        let routes = document["paths"].as_object().unwrap().keys();
        let routes = routes.map(|route| {
            route
                .replace("{uid}", "1")
                .replace("{name}", "spec-state.json")
                + "?q=2"
        });
        let mut outputs: Vec<_> = routes
            .map(|path| http(&running.address, "GET", &path).1)
            .collect();
        assert!(
            outputs.iter().any(|output| output.contains("\"seeded\"")),
            "the log is among them"
        );
        outputs.extend([running.log(), site.status().to_string()]);
        outputs.push(run(&mut site.command(&["status"])).stdout);
        let secret = fs::read_to_string(site.path("secret")).unwrap();
        for output in outputs {
            assert!(
                !output.contains(CANARY) && !output.contains(secret.trim()),
                "{output}"
            );
        }
    }
}

#[test]
fn the_runner_gets_prompts_but_no_id_no_answer_and_no_stderr() {
    let mut site = Site::new(SandboxKind::Process);
    plant(&site);
    site.misbehave("snoops.sh");
    fs::write(site.enter(1, "expert").join("snoop.json"), "{}").unwrap();
    site.run_once().expect(0, "exited with code 41");
}

#[test]
fn an_error_about_a_pool_row_names_its_line_and_quotes_none_of_it() {
    let mut site = Site::new(SandboxKind::Process);
    plant(&site);
    site.enter(1, "expert");
    let path = site.path("pools/v51.T.jsonl");
    let clean = fs::read_to_string(&path).unwrap();
    let first = clean.lines().next().unwrap();
    let wrong_type = first.replace("\"tier\":\"mirror\"", &format!("\"tier\":\"{CANARY}\""));
    for bad in [
        first,
        &wrong_type,
        &first[..first.len() / 2],
        &format!("\"{CANARY}\""),
    ] {
        fs::write(&path, format!("{first}\n{bad}\n{}", &clean[first.len()..])).unwrap();
        let log = site.run_once().expect(3, "v51.T.jsonl:2: ").stderr;
        assert!(!log.contains(CANARY), "{log}");
    }
}

#[test]
fn the_worker_has_the_core_limit_that_also_stops_a_piped_dump() {
    let site = Site::new(SandboxKind::Process);
    let limits = site.start().limits();
    let mut lines = limits.lines();
    let core = lines.find_map(|line| line.strip_prefix("Max core file size"));
    assert_eq!(core.unwrap().split_whitespace().next(), Some("1"));
}
