//! `reax-worker eval` and `reax-worker prompts`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use reax_jobs::model::samples;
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
    let mut command = on_items("eval", dir, model, rows);
    command.args(["--sandbox", json!(kind).as_str().unwrap()]);
    command
}

fn on_items(subcommand: &str, dir: &TempDir, model: impl AsRef<Path>, rows: &[Value]) -> Command {
    let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    fs::write(dir.path().join("items.jsonl"), lines).unwrap();
    let mut command = worker();
    command.current_dir(dir.path()).env("HF_HOME", dir.path());
    command.args([
        subcommand,
        "--items",
        "items.jsonl",
        "--out",
        "out.jsonl",
        "--model",
    ]);
    command.arg(model.as_ref());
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

#[test]
fn prompts_are_the_text_and_the_tokens_that_transformers_makes_in_either_sandbox() {
    let model = repo_path("runner/tests/fixtures/qwen3");
    let expected = fs::read_to_string(model.with_extension("expected.jsonl")).unwrap();
    let expected: Value = serde_json::from_str(expected.lines().next().unwrap()).unwrap();
    let question = json!({"instructions": "Is 17 a prime number?", "criteria": {"y": "Yes", "n": "No"}, "expected": "y"});
    let long = json!({"id": "long", "state": "x y ".repeat(9000), "questions": [question]});
    let rows = [
        vec![json!({"id": "prime", "questions": [question]}), long],
        items(),
    ]
    .concat();
    for kind in sandbox_kinds() {
        let dir = TempDir::new().unwrap();
        let mut command = on_items("prompts", &dir, &model, &rows);
        command.args(["--sandbox", json!(kind).as_str().unwrap(), "--seed", "3"]);
        run(&mut command).expect(0, "\"long\", question 0: left out");
        let written = answers(&dir);
        let [prime, _, second, wide, old] = &written[..] else {
            panic!("{written:?}")
        };
        assert_eq!(prime["token_ids"], expected["token_ids"]);
        assert_eq!(
            (&prime["letters"], &prime["answer"]),
            (&json!([32, 33]), &json!(0))
        );
        assert!(
            prime["text"]
                .as_str()
                .unwrap()
                .ends_with("assistant\n<think>\n\n</think>\n\n")
        );
        assert_eq!(
            (&second["id"], &second["question"]),
            (&json!("two"), &json!(1))
        );
        assert_eq!(wide["letters"].as_array().unwrap().len(), 26);
        let letter = reax_protocol::prompt::LETTERS[wide["answer"].as_u64().unwrap() as usize];
        assert!(
            wide["text"]
                .as_str()
                .unwrap()
                .contains(&format!("\n{letter}: 39\n"))
        );
        assert_eq!(old["answer"], Value::Null);
    }
}

#[test]
fn without_docker_the_process_sandbox_is_the_default_and_that_is_said() {
    let dir = TempDir::new().unwrap();
    let no_docker = format!("unix://{}", dir.path().join("absent.sock").display());
    for subcommand in ["eval", "prompts"] {
        let mut command = on_items(subcommand, &dir, repo_path("samples/expert"), &items());
        run(command.env("DOCKER_HOST", &no_docker)).expect(0, "using the process sandbox");
        run(command.args(["--sandbox", "docker"])).expect(3, "no Docker engine");
    }
}

#[test]
fn the_top_model_of_a_trainers_folder_is_run() {
    let dir = TempDir::new().unwrap();
    run(&mut eval(
        &dir,
        repo_path("samples/expert"),
        &items(),
        SandboxKind::Process,
    ))
    .expect(0, "");
    let expected = answers(&dir);
    let model = dir.path().join("trained");
    samples::write("expert", &model).unwrap();
    samples::write("novice", &model.join("checkpoint-6")).unwrap();
    for has_pickle in [false, true] {
        if has_pickle {
            fs::write(model.join("training_args.bin"), "").unwrap();
        }
        for kind in sandbox_kinds() {
            run(&mut eval(&dir, &model, &items(), kind)).expect(0, "");
            assert_eq!(answers(&dir), expected);
        }
    }
}

#[test]
fn options_that_arrow_padded_with_nulls_are_refused_and_other_nulls_are_absent() {
    let dir = TempDir::new().unwrap();
    let prompts = |row: Value| {
        let mut command = on_items("prompts", &dir, repo_path("samples/expert"), &[row]);
        run(command.args(["--sandbox", "process"]))
    };
    let padded = json!({"criteria": {"a": "x", "b": "y", "c": null}});
    prompts(json!({"id": "1", "questions": [padded]})).expect(2, "null options");
    prompts(json!({"id": "1", "question": {"type": "noul"}})).expect(0, "");
    let clean = answers(&dir);
    let padded =
        json!({"type": "noul", "instructions": null, "criteria": {"true": null, "a": null}});
    prompts(json!({"id": "1", "question": padded, "questions": null})).expect(0, "");
    assert_eq!(answers(&dir), clean);
}
