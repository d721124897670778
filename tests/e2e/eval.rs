//! `reax-worker eval`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use reax_rules::model::SandboxKind;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::mock_hub::MockHub;
use crate::support::*;

fn items() -> Vec<Value> {
    let yes_no = json!({ "instructions": "Is it?", "criteria": { "yes": "Yes", "no": "No" }, "expected": "no" });
    let forty: serde_json::Map<_, _> = (0..40)
        .map(|n| (format!("k{n}"), n.to_string().into()))
        .collect();
    vec![
        json!({ "id": "two", "state": { "z": 1.50 }, "questions": [yes_no, yes_no] }),
        json!({ "id": "wide", "questions": [{ "instructions": "Pick 39.", "criteria": forty, "expected": "k39" }] }),
        json!({ "id": "old", "question": { "type": "noul", "instructions": "Is it?" }, "labels": ["no", "yes"] }),
    ]
}

fn eval(dir: &TempDir, model: impl AsRef<Path>, rows: &[Value], kind: SandboxKind) -> Command {
    let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    fs::write(dir.path().join("items.jsonl"), lines).unwrap();
    let mut command = worker();
    command.current_dir(dir.path()).env("HF_HOME", dir.path());
    command.args([
        "eval",
        "--items",
        "items.jsonl",
        "--out",
        "out.jsonl",
        "--model",
    ]);
    command
        .arg(model.as_ref())
        .args(["--sandbox", json!(kind).as_str().unwrap()]);
    command
}

fn answers(dir: &TempDir) -> Vec<Value> {
    let out = fs::read_to_string(dir.path().join("out.jsonl")).unwrap();
    out.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn both_sandboxes_give_the_same_answers_with_unserved_options_at_zero() {
    let mut seen = Vec::new();
    for kind in sandbox_kinds() {
        let dir = TempDir::new().unwrap();
        run(&mut eval(
            &dir,
            repo_path("runner/tests/fixtures/qwen3"),
            &items(),
            kind,
        ))
        .expect(0, "4 of 4");
        seen.push(answers(&dir));
    }
    assert!(seen.iter().all(|output| *output == seen[0]));
    let [two, wide, old] = seen[0].as_slice() else {
        panic!("{seen:?}")
    };
    assert_eq!(two["probs"].as_array().unwrap().len(), 2);
    assert!(old["probs"]["yes"].is_number());
    let wide = wide["probs"]
        .get(0)
        .unwrap_or(&wide["probs"])
        .as_object()
        .unwrap();
    let served: Vec<_> = wide
        .values()
        .map(|p| p.as_f64().unwrap())
        .filter(|&p| p > 0.0)
        .collect();
    assert_eq!((wide.len(), served.len()), (40, 26));
    assert!(wide["k39"].as_f64().unwrap() > 0.0 && (served.iter().sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn a_hub_repo_a_folder_of_links_and_a_private_folder_answer_like_the_plain_folder() {
    let kind = *sandbox_kinds().last().unwrap();
    let dir = TempDir::new().unwrap();
    let plain = repo_path("samples/expert");
    run(&mut eval(&dir, &plain, &items(), kind)).expect(0, "");
    let expected = answers(&dir);

    let links = TempDir::new().unwrap();
    let private = TempDir::new().unwrap();
    for file in plain.read_dir().unwrap().map(Result::unwrap) {
        symlink(file.path(), links.path().join(file.file_name())).unwrap();
        let copy = private.path().join(file.file_name());
        fs::copy(file.path(), &copy).unwrap();
        fs::set_permissions(copy, fs::Permissions::from_mode(0o600)).unwrap();
    }
    let hub = MockHub::serving(model_ref("remote"), plain);
    for model in [links.path(), private.path(), Path::new("miner/remote")] {
        fs::remove_file(dir.path().join("out.jsonl")).unwrap();
        run(eval(&dir, model, &items(), kind).env("HF_ENDPOINT", &hub.url)).expect(0, "");
        assert_eq!(answers(&dir), expected);
    }
}

#[test]
fn bad_input_is_named_and_earlier_answers_stay() {
    let dir = TempDir::new().unwrap();
    let model = repo_path("samples/expert");
    fs::write(dir.path().join("out.jsonl"), "{}\n").unwrap();
    let eval = |model: &Path, rows: &[Value]| eval(&dir, model, rows, SandboxKind::Process);
    run(&mut eval(&model, &[items(), items()].concat())).expect(2, "two");
    run(&mut eval(Path::new("./absent"), &items())).expect(2, "not a folder");
    let not_a_model = repo_path("tests/gallery");
    run(&mut eval(&not_a_model, &items())).expect(1, "config.json");
    assert_eq!(answers(&dir), [json!({})]);
}

#[test]
fn the_process_sandbox_is_never_chosen_silently() {
    let dir = TempDir::new().unwrap();
    let mut command = eval(
        &dir,
        repo_path("samples/expert"),
        &items(),
        SandboxKind::Docker,
    );
    let no_engine = format!("unix://{}/absent.sock", dir.path().display());
    run(command.env("DOCKER_HOST", no_engine)).expect(3, "no Docker engine answers");
}
