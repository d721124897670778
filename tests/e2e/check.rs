//! `reax-worker check`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use reax_jobs::model::samples;
use reax_rules::Hotkey;
use reax_rules::model::SandboxKind;
use reax_rules::model::admission::NotAModel;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::mock_hub::MockHub;
use crate::support::*;

/// UID 1's package, in a folder and on a Hub that also has its base.
struct Miner {
    home: TempDir,
    dir: PathBuf,
    hub: MockHub,
}

impl Miner {
    fn new(sample: &str) -> Self {
        let home = TempDir::new().unwrap();
        let dir = home.path().join("mine");
        let base = home.path().join("base");
        Site::package(1, sample, &dir);
        samples::write(samples::BASE, &base).unwrap();
        let hub = MockHub::serving(model_ref("mine"), dir.clone());
        hub.add(model_ref("base"), base);
        Self { home, dir, hub }
    }

    fn command(&self, model: impl AsRef<Path>, kind: SandboxKind) -> Command {
        let mut command = worker();
        command
            .env("HF_ENDPOINT", &self.hub.url)
            .env("HF_HOME", self.home.path());
        command.arg("check").arg(model.as_ref());
        command.args(["--hotkey", Hotkey::from_account(&[1; 32]).as_str()]);
        command.args(["--sandbox", json!(kind).as_str().unwrap()]);
        command
    }

    /// Each finding's problem and remedy.
    fn findings(&self, model: impl AsRef<Path>) -> Vec<(String, String)> {
        let ran = run(self.command(model, SandboxKind::Process).arg("--json")).expect(1, "");
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(
            (&report["ok"], &report["commitment"]),
            (&json!(false), &Value::Null)
        );
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let findings = report["findings"].as_array().unwrap().iter();
        findings
            .map(|finding| (text(&finding["problem"]), text(&finding["remedy"])))
            .collect()
    }

    /// The report of a check of the folder that finds nothing.
    fn passing(&self, flags: &[&str]) -> Value {
        let mut command = self.command(&self.dir, SandboxKind::Process);
        command.current_dir(&self.home).arg("--json").args(flags);
        run(&mut command).expect(0, "").json()
    }

    fn edit(&self, file: &str, key: &str, value: Value) {
        let path = self.dir.join(file);
        let mut json: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        json[key] = value;
        fs::write(path, json.to_string()).unwrap();
    }
}

#[track_caller]
fn assert_findings(findings: &[(String, String)], expected: &[(&str, &str)]) {
    let fits = |(is, must): (&(String, String), &(&str, &str))| {
        is.0.contains(must.0) && is.1.contains(must.1)
    };
    let all_fit = findings.len() == expected.len() && findings.iter().zip(expected).all(fits);
    assert!(all_fit, "{findings:#?}");
}

#[test]
fn a_good_folder_passes_in_either_sandbox_and_nothing_is_contacted() {
    let miner = Miner::new("expert");
    for kind in sandbox_kinds() {
        let said = run(&mut miner.command(&miner.dir, kind))
            .expect(0, "")
            .stdout;
        assert!(said.starts_with("No findings: ") && said.contains("Not checked: the base"));
    }
    assert_eq!(miner.hub.requests(), [""; 0]);
}

#[test]
fn a_folder_and_its_repo_give_every_finding_once_each_with_its_remedy() {
    let miner = Miner::new("expert");
    Site::package(2, "expert", &miner.dir);
    miner.edit("reax-specialist.json", "licence", json!("gemma"));
    miner.edit(
        "reax-specialist.json",
        "base_model",
        json!("miner/base@main"),
    );
    miner.edit("config.json", "auto_map", json!({}));
    fs::write(miner.dir.join("LICENSE"), "For research only.").unwrap();
    fs::write(miner.dir.join("training_args.bin"), "").unwrap();
    fs::remove_file(miner.dir.join("tokenizer.json")).unwrap();
    let findings = miner.findings(&miner.dir);
    let expected = [
        ("tokenizer.json: the file is missing", "from your base"),
        ("training_args.bin", "delete it"),
        ("hotkey must be", "change \"hotkey\""),
        ("licence must be", "change \"licence\""),
        ("LICENSE: it is not the text", "unchanged text"),
        ("auto_map", "delete auto_map"),
        ("base_model is not pinned", "commit hash"),
    ];
    assert_findings(&findings, &expected);
    assert_eq!(miner.findings(model_ref("mine").to_string()), findings);
}

#[test]
fn what_both_the_listing_and_the_runner_find_is_said_once() {
    let miner = Miner::new("expert");
    miner.edit("config.json", "padding", " ".repeat(1 << 20).into());
    for name in ["LICENSE", "reax-specialist.json"] {
        fs::remove_file(miner.dir.join(name)).unwrap();
    }
    let expected = [
        ("over the limit of 1 MiB", ""),
        ("missing", "schema"),
        ("no licence", "MIT"),
    ];
    assert_findings(&miner.findings(&miner.dir), &expected);
}

#[test]
fn a_good_repo_gives_the_text_to_commit_until_it_is_made_private() {
    let miner = Miner::new("expert");
    let said = run(&mut miner.command("miner/mine@main", SandboxKind::Process))
        .expect(0, "")
        .stdout;
    assert!(
        said.ends_with(&format!(
            "Commit: {}\n",
            model_ref("mine").commitment_text()
        )),
        "{said}"
    );
    miner.hub.change(|hub| hub.private = true);
    let findings = miner.findings(model_ref("mine").to_string());
    assert_findings(&findings, &[("private", "make it public")]);
}

#[test]
fn a_repos_base_is_fetched_and_compared() {
    let miner = Miner::new("base");
    assert_findings(
        &miner.findings("miner/mine@main"),
        &[(NotAModel::SameAsBase.problem(), "trained weights")],
    );
    let miner = Miner::new("expert");
    miner.edit(
        "reax-specialist.json",
        "base_model",
        json!(model_ref("absent")),
    );
    assert_findings(
        &miner.findings("miner/mine@main"),
        &[("its base miner/absent", "ungated")],
    );
}

#[test]
fn a_repo_with_the_weight_files_of_a_default_base_is_refused_without_fetching_that_base() {
    let miner = Miner::new("expert");
    fs::remove_file(miner.dir.join(Site::OWN_TENSOR)).unwrap();
    let official = reax_jobs::model_files::DefaultBase::OFFICIAL;
    let expert = repo_path("samples/expert");
    miner.hub.add(official.pinned().unwrap(), expert);
    assert_findings(
        &miner.findings("miner/mine@main"),
        &[("the known base decisionmodels/reax-1", "trained weights")],
    );
    let requests = miner.hub.requests();
    assert!(!requests.iter().any(|path| path.contains("reax-1/resolve/")));
}

#[test]
fn a_repo_that_cannot_be_committed_or_is_too_large_is_not_downloaded() {
    let miner = Miner::new("expert");
    let long = model_ref(&"m".repeat(60));
    miner.hub.add(long.clone(), miner.dir.clone());
    miner.hub.change(|hub| hub.false_size = Some(69 << 30));
    let findings = miner.findings(long.to_string());
    assert_findings(
        &findings[..1],
        &[("longer than 128 bytes", "rename the repo")],
    );
    assert!(
        findings
            .iter()
            .any(|(problem, _)| problem.contains("over 68 GiB"))
    );
    assert!(
        !miner
            .hub
            .requests()
            .iter()
            .any(|path| path.contains("/resolve/"))
    );
}

#[test]
fn exit_codes_tell_a_finding_from_bad_usage_and_from_a_hub_that_is_down() {
    let miner = Miner::new("expert");
    let check = |model: &str| run(&mut miner.command(model, SandboxKind::Process));
    check("./out/model").expect(2, "not a folder");
    assert_eq!(miner.hub.requests(), [""; 0]);
    check("out/model").expect(2, "not a folder, and the Hub has no public repo");
    run(worker().args(["check", ".", "--hotkey", "5Hot"])).expect(2, "SS58");
    assert!(
        check("miner/mine@v2")
            .expect(1, "")
            .stdout
            .contains("no such revision\n  fix: push")
    );
    let empty = TempDir::new().unwrap();
    assert!(
        check(empty.path().to_str().unwrap())
            .expect(1, "")
            .stdout
            .starts_with(NotAModel::NoWeights.problem())
    );
    miner
        .hub
        .change(|hub| hub.refusal = Some(axum::http::StatusCode::BAD_GATEWAY));
    assert_eq!(
        check("miner/mine@main").expect(3, "the Hub failed").stdout,
        ""
    );
}

#[test]
fn a_repo_without_a_revision_is_checked_at_main() {
    let miner = Miner::new("expert");
    run(&mut miner.command("miner/mine", SandboxKind::Process))
        .expect(0, "")
        .says(&model_ref("mine").commitment_text());
}

#[test]
fn what_would_hold_the_entry_for_review_is_said() {
    let miner = Miner::new("expert");
    assert_eq!(miner.passing(&["--base", "base"])["holds"], json!([]));
    let split = json!({"type": "Split", "pattern": {"Regex": "q+"}, "behavior": "Isolated", "invert": false});
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true});
    miner.edit(
        "tokenizer.json",
        "pre_tokenizer",
        json!({"type": "Sequence", "pretokenizers": [split, bytes]}),
    );
    miner.edit("config.json", "max_position_embeddings", json!(64));
    miner.edit(
        "config.json",
        "rope_parameters",
        json!({"rope_type": "dynamic", "factor": 2}),
    );
    let three_layers = repo_path("runner/tests/fixtures/llama");
    let report = miner.passing(&["--base", three_layers.to_str().unwrap()]);
    let holds = [
        "its tokenizer cuts text up by rules of its own",
        "its rope changes with the length of a prompt, before 2048 tokens",
        "it has 2 layers, and its base 3",
    ];
    assert_eq!(report["holds"], json!(holds));
    run(&mut miner.command(&miner.dir, SandboxKind::Process))
        .expect(0, "")
        .says("held for the owner's review: its tokenizer");
    assert_eq!(miner.hub.requests(), [""; 0]);
}

#[test]
fn with_a_base_and_a_device_weights_too_far_from_it_or_equal_to_it_are_found() {
    let flags = ["--base", "base", "--device", "cpu"];
    // This sample was trained from random weights, and little of them is left.
    let far = Miner::new("expert").passing(&flags);
    assert!(far["holds"].to_string().contains("from no known base"));
    assert_eq!(far["unchecked"], Value::Null);

    let miner = Miner::new("base");
    pad_header(&miner.dir.join("model.safetensors"));
    let unchecked = &miner.passing(&flags[..2])["unchecked"];
    assert!(unchecked.to_string().contains("give --device"));
    let mut command = miner.command(&miner.dir, SandboxKind::Process);
    run(command.current_dir(&miner.home).args(flags))
        .expect(1, "")
        .says("it counts as the base")
        .says("train for longer");
}

/// Changes a safetensors file's hash, and none of its tensors.
fn pad_header(path: &Path) {
    let bytes = fs::read(path).unwrap();
    let (length, rest) = bytes.split_first_chunk().unwrap();
    let length = u64::from_le_bytes(*length);
    let (header, data) = rest.split_at(length as usize);
    fs::write(
        path,
        [&(length + 8).to_le_bytes(), header, &[b' '; 8], data].concat(),
    )
    .unwrap();
}

#[test]
fn an_unmerged_lora_is_named_in_a_folder_and_in_a_repo() {
    let miner = Miner::new("expert");
    fs::write(miner.dir.join("adapter_config.json"), "{}").unwrap();
    assert!(
        miner.passing(&[])["notes"]
            .to_string()
            .contains("does not apply")
    );
    fs::remove_file(miner.dir.join("config.json")).unwrap();
    fs::rename(
        miner.dir.join("model.safetensors"),
        miner.dir.join("adapter_model.safetensors"),
    )
    .unwrap();
    let expected = [(
        "a LoRA adapter that has not been merged",
        "merge_and_unload",
    )];
    assert_findings(&miner.findings(&miner.dir), &expected);
    assert_findings(&miner.findings("miner/mine"), &expected);
}

#[test]
fn a_package_for_round_2_is_named() {
    let miner = Miner::new("expert");
    fs::remove_file(miner.dir.join("reax-specialist.json")).unwrap();
    fs::write(miner.dir.join("reax-lineage.json"), "{}").unwrap();
    for model in [miner.dir.as_path(), Path::new("miner/mine")] {
        run(&mut miner.command(model, SandboxKind::Process))
            .expect(1, "")
            .says("\"Round 2\"");
    }
}

#[test]
fn a_trainers_checkpoints_are_one_finding() {
    let miner = Miner::new("expert");
    fs::write(miner.dir.join("training_args.bin"), "").unwrap();
    for name in ["checkpoint-3", "checkpoint-6"] {
        samples::write("adept", &miner.dir.join(name)).unwrap();
        fs::write(miner.dir.join(name).join("optimizer.pt"), "").unwrap();
    }
    let expected = [
        ("training_args.bin", "delete it"),
        (
            "checkpoint-3/, checkpoint-6/: a Trainer's",
            "leave out checkpoint-*/",
        ),
    ];
    assert_findings(&miner.findings(&miner.dir), &expected);
}
