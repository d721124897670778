//! The shipped runner answers as transformers does, in each sandbox.

use std::fs;
use std::path::Path;

use reax_jobs::model::{Questions, largest_difference, runner};
use reax_jobs::sandbox::{Sandbox, SandboxSettings};
use reax_protocol::Prompt;
use reax_protocol::answer::{DeviceKind, Dtype};
use reax_rules::model::SandboxKind;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::*;

/// BF16 against transformers in F32.
const TOLERANCE: f64 = 0.06;
/// Set in the process that has the stand-in.
const ON_STAND_IN: &str = "REAX_TEST_ON_STAND_IN";

#[derive(Deserialize)]
struct Expected {
    probabilities: Vec<f64>,
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let text = fs::read_to_string(path).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

async fn answer_every_fixture(kind: SandboxKind) {
    let runner = Some(runner_path());
    let settings = SandboxSettings {
        kind,
        device: DeviceKind::Cuda,
        runner,
        ..Default::default()
    };
    let owner = format!("test-{:x}", rand::random::<u64>());
    let sandbox = Sandbox::open(&settings, &owner).await.unwrap();
    let fixtures = repo_path("runner/tests/fixtures");
    let prompts: Vec<Prompt> = read_lines(&fixtures.join("prompts.jsonl"));
    let questions = Questions::public(prompts.into_iter().map(Some).collect());
    for file in fixtures
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
    {
        let Some(model) = file.to_str().unwrap().strip_suffix(".expected.jsonl") else {
            continue;
        };
        let expected = read_lines::<Expected>(&file).into_iter();
        let expected: Vec<_> = expected.map(|line| Some(line.probabilities)).collect();
        let answered = runner::answer(&sandbox, model.as_ref(), &questions, |_| {})
            .await
            .unwrap();
        assert_eq!(answered.summary.device, DeviceKind::Cuda);
        assert_eq!(answered.summary.dtype, Dtype::Bf16);
        assert_eq!(answered.answers.len(), expected.len());
        let difference = largest_difference(&answered.into_answers(), &expected);
        println!("{model} differs by {difference:.4}");
        assert!(difference <= TOLERANCE);
    }
}

/// The loader reads its path as a process starts, so the test starts itself again with the stand-in.
fn check_parity(kind: SandboxKind) {
    if std::env::var_os(ON_STAND_IN).is_some() {
        return tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(answer_every_fixture(kind));
    }
    let dir = tempfile::tempdir().unwrap();
    let driver = Driver::install(dir.path(), kind);
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--nocapture",
    ]);
    let ran = run(driver.host(&mut again).env(ON_STAND_IN, "1"));
    println!("{}", ran.stdout);
    assert_eq!(ran.expect(0, "").stdout.matches(" differs by ").count(), 16);
}

#[test]
fn every_fixture_answers_as_transformers_does_in_the_process_sandbox() {
    check_parity(SandboxKind::Process);
}

#[test]
fn every_fixture_answers_as_transformers_does_in_docker() {
    if has_docker() {
        check_parity(SandboxKind::Docker);
    }
}
