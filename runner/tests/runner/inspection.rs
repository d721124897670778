//! What `inspect` reports of a folder, beyond whether the model can run.

use std::fs;

use reax_protocol::inspect::{Inspection, MANIFEST_FILE};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::*;

fn reasons(model: &Model) -> String {
    inspect(model.path()).model.unwrap_err().join("\n")
}

#[test]
fn facts_count_all_weights_and_hash_the_files_that_are_read() {
    let spare = Model::copy("qwen3").tensors(WEIGHTS, |tensors| {
        *tensors = [("weight".into(), tensors[EMBEDDING].clone())].into();
    });
    let model = Model::copy("qwen3").write("extra/readout.safetensors", spare.read(WEIGHTS));
    let facts = inspect(model.path()).model.unwrap();
    assert_eq!(facts.architecture, "Qwen3ForCausalLM");
    let layer = 40 * (2 * 96 + 2 * 48 + 3 * 76) + 2 * 40 + 2 * 24;
    assert_eq!(facts.parameters, 2 * 520 * 40 + 3 * layer + 40);
    assert_eq!(
        facts.weight_bytes as usize,
        model.read(WEIGHTS).len() + spare.read(WEIGHTS).len()
    );
    let hashes = [
        "config.json",
        WEIGHTS,
        "tokenizer.json",
        "tokenizer_config.json",
    ]
    .map(|file| {
        (
            file.to_owned(),
            hex::encode(Sha256::digest(model.read(file))),
        )
    });
    assert_eq!(facts.file_sha256, hashes.into());
}

#[test]
fn no_hashes_leaves_out_nothing_else() {
    let mut expected = inspect(&fixture("qwen3"));
    expected.model.as_mut().unwrap().file_sha256.clear();
    let output = run(&["inspect", "--no-hashes"], &fixture("qwen3"), "");
    assert_eq!(parse_lines::<Inspection>(&output.stdout), [expected]);
}

#[test]
fn the_manifest_is_reported_apart_from_the_model() {
    let bare = inspect(Model::copy("llama").path());
    assert!(bare.model.is_ok());
    assert!(bare.manifest.unwrap_err().contains("missing"));

    let manifest = json!({
        "schema": "reax-specialist/1", "category": "generalist", "hotkey": "5Hot",
        "base_model": "a/b@c", "licence": "mit", "note": 1
    });
    let model = Model::copy("llama").remove("config.json");
    let entry = inspect(
        model
            .write(MANIFEST_FILE, format!("\u{feff}{manifest}\r\n"))
            .path(),
    );
    assert!(entry.model.is_err());
    assert_eq!(entry.manifest.unwrap().hotkey, "5Hot");
}

#[test]
fn a_forbidden_suffix_is_refused_in_any_case_and_folder_but_git_and_cache() {
    let model = Model::copy("llama")
        .write(".git/a.bin", "")
        .write(".cache/a.pt", "");
    assert!(inspect(model.path()).model.is_ok());
    assert!(reasons(&model.write("old/Weights.PKL", "")).starts_with("old/Weights.PKL: .pkl"));
}

#[test]
fn a_symlink_is_refused_and_not_followed() {
    let outside = Model::copy("llama").write("secret", r#""canary""#);
    let model = Model::copy("llama").remove("config.json");
    for name in ["config.json", MANIFEST_FILE] {
        std::os::unix::fs::symlink(outside.path().join("secret"), model.path().join(name)).unwrap();
    }
    assert!(reasons(&model).contains("config.json: symlinks"));
    assert!(!format!("{:?}", inspect(model.path())).contains("canary"));
}

#[test]
fn the_257th_file_is_one_too_many() {
    let model = Model::copy("llama");
    let present = fs::read_dir(model.path()).unwrap().count();
    let model = (present..256).fold(model, |model, n| model.write(&format!("notes/{n}"), ""));
    assert!(inspect(model.path()).model.is_ok());
    assert!(reasons(&model.write("one-more", "")).contains("over 256 files"));
}

#[test]
fn an_unused_file_may_not_repeat_a_tensor() {
    let model = Model::copy("qwen3");
    let weights = model.read(WEIGHTS);
    assert!(reasons(&model.write("spare.safetensors", weights)).contains("is also in"));
}

#[test]
fn independent_faults_are_reported_together() {
    let model = Model::copy("llama")
        .remove("tokenizer.json")
        .remove(WEIGHTS)
        .write("a.bin", "");
    assert_eq!(inspect(model.path()).model.unwrap_err().len(), 3);
}

#[test]
fn each_reason_has_its_kind() {
    use reax_protocol::inspect::ReasonKind::*;
    let model = || Model::copy("qwen3");
    let linked = model();
    std::os::unix::fs::symlink(WEIGHTS, linked.path().join("link")).unwrap();
    let cases = [
        (model().write("auto_map.bin", ""), RefusedFormat),
        (linked, SpecialFile),
        (model().write("a\tb", ""), BadPath),
        (model().config(json!({"auto_map": {}})), OwnCode),
        (
            model().config(json!({"quantization_config": {}})),
            Quantised,
        ),
        (model().config(json!({"architectures": []})), Architecture),
        (model().config(json!({"hidden_act": "auto_map"})), Config),
        (
            model().write("spare.safetensors", model().read(WEIGHTS)),
            RepeatedTensor,
        ),
        (model().remove("tokenizer.json"), Tokenizer),
        (model().remove("tokenizer_config.json"), TokenizerConfig),
        (model().remove(WEIGHTS), Weights),
    ];
    for (model, kind) in cases {
        assert_eq!(inspect(model.path()).reason_kinds, [kind]);
    }
}

#[test]
fn the_report_stays_small_and_printable_whatever_the_files_hold() {
    let long = "\u{1b}🙂".repeat(10_000);
    let manifest = json!({
        "schema": long, "category": long, "hotkey": long, "base_model": long, "licence": long
    });
    let model = Model::copy("llama").write(MANIFEST_FILE, manifest.to_string());
    let model = model.tensors(WEIGHTS, |tensors| {
        let norm = tensors["model.norm.weight"].clone();
        tensors.extend((0..100).map(|n| (format!("{n}{long}"), norm.clone())));
    });
    let inspection = inspect(model.path());
    assert!(inspection.manifest.unwrap_err().contains("longer than"));
    let reasons = inspection.model.unwrap_err();
    assert_eq!(reasons.last().unwrap(), "and 60 more");
    assert!(!reasons.concat().contains('\u{1b}'));
}

#[test]
fn an_absent_folder_is_a_host_fault_and_no_report() {
    let output = run(&["inspect"], &fixture("absent"), "");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(3), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("absent"));
}
