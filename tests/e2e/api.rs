//! The HTTP API.

use std::io::{Read, Write};
use std::net::TcpStream;

use reax_common::clock::Clock;
use reax_rules::model::SandboxKind;
use reax_worker::config::paths;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_api_answers_during_an_evaluation_and_sigterm_leaves_no_container() {
    for kind in sandbox_kinds() {
        let mut site = Site::new(kind);
        site.misbehave("moody.sh");
        std::fs::write(site.enter(1, "expert").join("hang.json"), "{}").unwrap();
        let mut running = site.start();
        running.wait_for_log("answered in");

        assert_eq!(running.get("/healthz")["status"], "ok");
        let state = running.get("/v1/state");
        assert_eq!(
            (state["activity"].as_str(), state["draws"].as_u64()),
            (Some("evaluating"), Some(1))
        );
        assert_eq!(running.get("/v1/entries/1")["status"], "queued");

        assert_eq!(running.terminate(), Some(0));
        let owner = paths::container_label(&site.config());
        assert!(kind == SandboxKind::Process || containers(&owner).is_empty());
    }
}

#[test]
fn a_running_worker_takes_a_new_commitment_and_serves_its_result() {
    let mut site = Site::new(SandboxKind::Process);
    let running = site.start();
    assert_eq!(http(&running.address, "GET", "/v1/entries/7").0, 404);
    site.enter(7, "expert");
    let result = eventually("a result", || {
        let (_, body) = http(&running.address, "GET", "/v1/entries/7");
        serde_json::from_str::<serde_json::Value>(&body)
            .unwrap()
            .pointer("/results/0")
            .cloned()
    });
    let keys: Vec<_> = result
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    let public = "draw at kind score t_eq n_eq public areas over_holder over_base gap_flag run";
    assert_eq!(keys.join(" "), public);
    assert!(result["over_base"]["gain"].as_f64().unwrap() > 1.0);
    assert_eq!(result["run"]["sandbox"], "process");

    for (method, path, status) in [
        ("POST", "/v1/state", 405),
        ("DELETE", "/v1/entries/7", 405),
        ("GET", "/v1/entries/seven", 400),
        ("GET", "/v1/entries/65536", 400),
        ("GET", "/v1/entries?limit=201", 400),
        ("GET", "/v1/log?offset=-1", 400),
        ("GET", "/v1/remote/..%2Fsecret", 404),
        ("GET", "/store.sqlite", 404),
    ] {
        assert_eq!(
            http(&running.address, method, path).0,
            status,
            "{method} {path}"
        );
    }
}

/// Checks a body against the schema that the document gives it: no key may be missing or unknown.
#[track_caller]
fn assert_fits(value: &Value, schema: &Value, document: &Value) {
    fn keys(value: &Value, schema: &Value, document: &Value) -> Option<Vec<String>> {
        let fit = |schema| keys(value, schema, document);
        let whole = |value: &Value, schema: &Value| {
            let known = keys(value, schema, document);
            let is_open =
                schema.get("properties").is_none() && schema["type"].to_string().contains("object");
            known.is_some_and(|known| {
                is_open
                    || value
                        .as_object()
                        .is_none_or(|object| object.keys().all(|key| known.contains(key)))
            })
        };
        if let Some(target) = schema["$ref"].as_str() {
            return fit(document.pointer(&target[1..]).unwrap());
        } else if let Some(all) = schema["allOf"].as_array() {
            return all
                .iter()
                .map(fit)
                .collect::<Option<Vec<_>>>()
                .map(|fields| fields.concat());
        } else if let Some(any) = schema["oneOf"].as_array() {
            return any.iter().find_map(fit);
        }
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number)
                if number.is_u64() && schema["type"].to_string().contains("integer") =>
            {
                "integer"
            }
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(items) => items
                .iter()
                .all(|element| whole(element, &schema["items"]))
                .then_some("array")?,
            Value::Object(_) => "object",
        };
        let is_listed = schema["enum"]
            .as_array()
            .is_none_or(|variants| variants.contains(value));
        (schema["type"].to_string().contains(kind) && is_listed).then_some(())?;
        let Some(properties) = schema["properties"].as_object() else {
            return Some(
                value
                    .as_object()
                    .into_iter()
                    .flat_map(|object| object.keys().cloned())
                    .collect(),
            );
        };
        let fits = properties
            .iter()
            .all(|(key, schema)| value.get(key).is_some_and(|field| whole(field, schema)));
        fits.then(|| properties.keys().cloned().collect())
    }
    let known =
        keys(value, schema, document).unwrap_or_else(|| panic!("{value:#}\ndoes not fit {schema}"));
    assert!(
        value
            .as_object()
            .unwrap()
            .keys()
            .all(|key| known.contains(key)),
        "{value:#}"
    );
}

#[test]
fn every_route_answers_as_the_openapi_document_says() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    site.enter(2, "novice");
    site.crown(&clock);
    site.commit(3, &model_ref("absent").commitment_text());
    site.commit(4, "reax-spec/1:generalist:miner/unpinned@main");
    site.commit(
        5,
        &format!("reax-eng/1:dm-all:miner/engine@sha256:{}", "5c".repeat(32)),
    );
    site.commit(
        6,
        &format!("reax-eng/1:ended:miner/engine@sha256:{}", "6c".repeat(32)),
    );
    let mut running = site.start();
    running.wait_for_log("waiting for the repo");
    eventually("the cycle's end", || {
        (running.get("/v1/state")["activity"] == "idle").then_some(())
    });

    let document = running.get("/openapi.json");
    let mut checked = 0;
    for (path, route) in document["paths"].as_object().unwrap() {
        let path = path
            .replace("{uid}", "1")
            .replace("{name}", "spec-state.json");
        match route["get"]["responses"]["200"]["content"].get("application/json") {
            Some(content) => assert_fits(&running.get(&path), &content["schema"], &document),
            None => assert_eq!(http(&running.address, "GET", &path).0, 200),
        }
        checked += 1;
    }
    assert_eq!(checked, 19);

    let column = |path: &str, pointer: &str| -> Vec<Value> {
        running.get(path)["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row.pointer(pointer).unwrap().clone())
            .collect()
    };
    let hotkey = reax_rules::Hotkey::from_account(&[2; 32]);
    for (query, uid) in [
        ("3", 3),
        (hotkey.as_str(), 2),
        ("miner/uid1", 1),
        ("miner/uid1@abab", 1),
        ("sha256:5c5c5c5c5c5c", 5),
    ] {
        assert_eq!(
            column(&format!("/v1/entries?q={query}"), "/uid"),
            [uid],
            "{query}"
        );
    }
    assert_eq!(column("/v1/entries?limit=2&offset=1", "/uid"), [3, 2]);
    assert_eq!(
        ["2", "4"].map(|limit| running.get(&format!("/v1/entries?limit={limit}"))["next"].clone()),
        [json!(2), Value::Null]
    );
    assert_eq!(column(&format!("/v1/log?offset={}", u64::MAX), ""), [0; 0]);
    assert_eq!(column("/v1/queue", "/uid"), [3]);
    assert_eq!(column("/v1/ignored", "/uid"), [4, 6]);
    assert_eq!(
        column("/v1/results?limit=1", "/result/kind"),
        ["confirmation"]
    );
    assert_eq!(column("/v1/rulebook", "/rules/draw/t_items"), [54]);
    assert!(
        column("/v1/slots", "/entries")
            .iter()
            .any(|entries| entries[0]["uid"] == 1 && entries[0]["crowned"] == true)
    );
    assert_eq!(
        running.get("/v1/shares")["paid"][0]["reason"],
        "awaits_approval"
    );
    let metrics = http(&running.address, "GET", "/metrics").1;
    assert!(
        metrics.contains("\nreax_entries{track=\"generalist\",status=\"champion\"} 1\n"),
        "{metrics}"
    );

    let file = request(&running.address, "GET /v1/remote/spec-state.json", "");
    let etag = file
        .lines()
        .find_map(|line| line.strip_prefix("etag: "))
        .unwrap();
    let again = request(
        &running.address,
        "GET /v1/remote/spec-state.json",
        &format!("If-None-Match: {etag}\r\n"),
    );
    assert!(
        again.starts_with("HTTP/1.0 304") && again.ends_with("\r\n\r\n"),
        "{again}"
    );
}

#[test]
fn a_token_guards_all_but_the_health_check_and_a_silent_client_loses_its_seat() {
    let mut site = Site::new(SandboxKind::Process);
    site.set("api", "token_file", "token");
    site.set("api", "max_connections", 1);
    site.set("api", "timeout_s", 1);
    run(&mut site.command(&["run"])).expect(2, "cannot read the token");
    std::fs::write(site.path("token"), "s3cret\n").unwrap();
    let running = site.start();
    let status = |path: &str, credential: &str| {
        request(
            &running.address,
            &format!("GET {path}"),
            &format!("Authorization: {credential}\r\n"),
        )[9..12]
            .to_owned()
    };
    for path in [
        "/",
        "/metrics",
        "/v1/state",
        "/v1/log",
        "/v1/remote/spec-state.json",
        "/openapi.json",
    ] {
        let credentials = ["", "Bearer s3cre", "Bearer s3cret", "Basic OnMzY3JldA=="];
        assert_eq!(
            credentials.map(|credential| status(path, credential)),
            ["401", "401", "200", "200"],
            "{path}"
        );
    }
    assert_eq!(status("/healthz", &"x".repeat(17_000)), "431");

    let mut silent = TcpStream::connect(&running.address).unwrap();
    silent.write_all(b"GET /healthz HTTP/1.1\r\n").unwrap();
    assert_eq!(status("/healthz", ""), "200");
    silent.set_nonblocking(true).unwrap();
    assert!(
        silent.read_to_end(&mut Vec::new()).is_ok(),
        "it was answered while the only seat was taken"
    );
}
