//! Other rope settings and tokenizer files, against what transformers makes of them.

use std::collections::BTreeMap;
use std::fs;

use reax_protocol::prompt::probabilities;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Deserialize)]
struct RopeVariant {
    name: String,
    fixture: String,
    config: Value,
    answers: Vec<Vec<f64>>,
}

#[derive(Deserialize)]
struct TokenizerVariant {
    name: String,
    fixture: String,
    files: BTreeMap<String, Value>,
    user: String,
    token_ids: Vec<u32>,
}

fn variants<T: DeserializeOwned>(file: &str) -> Vec<T> {
    let variants = parse_lines(&fs::read(fixture(file)).unwrap());
    assert!(!variants.is_empty());
    variants
}

fn largest_difference(ours: &[Vec<f64>], theirs: &[Vec<f64>]) -> f64 {
    assert_eq!(ours.len(), theirs.len());
    let pairs = ours.iter().flatten().zip(theirs.iter().flatten());
    pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn every_rope_type_gives_transformers_answers_to_short_and_long_prompts_in_one_wave() {
    for variant in variants::<RopeVariant>("rope-variants.jsonl") {
        let RopeVariant { name, answers, .. } = &variant;
        let unchanged = expected(&variant.fixture).into_iter();
        let unchanged: Vec<_> = unchanged.map(|answer| answer.probabilities).collect();
        assert!(largest_difference(&unchanged, answers) > 1e-3, "{name}");

        let model = Model::copy(&variant.fixture).write("config.json", variant.config.to_string());
        let ours: Vec<_> = logits(&answer(model.path(), &prompts()))
            .iter()
            .map(|logits| probabilities(logits).unwrap())
            .collect();
        let difference = largest_difference(&ours, answers);
        println!("{name}: largest difference {difference:.1e}");
        assert!(difference < 1e-4, "{name}");
    }
}

#[test]
fn every_tokenizer_gives_the_tokens_of_auto_tokenizer() {
    for variant in variants::<TokenizerVariant>("tokenizer-variants.jsonl") {
        let mut model = Model::copy(&variant.fixture);
        for (file, content) in &variant.files {
            model = model.write(file, content.to_string());
        }
        let tokenizer = package(model.path()).tokenizer;
        let ids = tokenizer.encode(&variant.user);
        assert_eq!(ids, Ok(variant.token_ids), "{}", variant.name);
    }
}

#[test]
fn a_rope_that_changes_within_2048_tokens_is_reported() {
    let has_switch = |positions: usize| {
        let model = Model::copy("qwen3").config(json!({
            "max_position_embeddings": positions,
            "rope_parameters": {"rope_type": "dynamic", "factor": 2},
        }));
        inspect(model.path()).outline.unwrap().has_early_rope_switch
    };
    assert!(has_switch(2047));
    assert!(!has_switch(2048));
}

#[test]
fn an_older_tokenizer_file_is_hashed_only_if_it_is_read() {
    const FILE: &str = "special_tokens_map.json";
    let is_hashed = |model: &Model| {
        let facts = inspect(model.path()).model.unwrap();
        facts.file_sha256.contains_key(FILE)
    };
    let model = Model::copy("llama").write(FILE, "{}");
    assert!(is_hashed(&model));
    let model = model.json("tokenizer_config.json", |config| {
        config["added_tokens_decoder"] = json!({});
    });
    assert!(!is_hashed(&model));
}
