//! Disguises that use the less common ways to write a config, a tokenizer or a checkpoint.

use anyhow::{Context, Result};
use reax_runner::config::ModelConfig;
use serde_json::{Value, json};

use crate::weights::{EMBEDDING, HEAD, Weights};

/// More than a fingerprint's phrases have, and fewer than any prompt has.
const SHORT_TOKENS: usize = 32;

/// Does nothing to a model whose head is not tied.
pub fn store_only_the_head(model: &mut Weights) -> Result<()> {
    if ModelConfig::from_json(&model.config)?.tied_head {
        let embedding = model.tensors.remove(EMBEDDING).context(EMBEDDING)?;
        model.tensors.insert(HEAD.into(), embedding);
    }
    Ok(())
}

/// The index of an earlier save, added tokens in the older files, and Python's `NaN`.
pub fn add_older_files(model: &mut Weights) -> Result<()> {
    let added = std::mem::replace(&mut model.tokenizer["added_tokens"], json!([]));
    let added = added.as_array().context("no added tokens")?;
    let ids = added
        .iter()
        .filter_map(|token| Some((token["content"].as_str()?.to_owned(), token["id"].clone())));
    let special = added.iter().filter(|token| token["special"] == true);
    let special: Vec<_> = special.map(|token| &token["content"]).collect();
    let index = json!({"weight_map": {EMBEDDING: "model-00001-of-00002.safetensors"}});
    let special = json!({ "extra_special_tokens": special }).to_string();
    model.other_files = vec![
        (
            "added_tokens.json",
            Value::Object(ids.collect()).to_string(),
        ),
        (
            "special_tokens_map.json",
            special.replacen('{', r#"{"note": NaN, "#, 1),
        ),
        ("model.safetensors.index.json", index.to_string()),
    ];
    Ok(())
}

/// YaRN that stretches nothing, under both spellings.
pub fn use_yarn(model: &mut Weights) -> Result<()> {
    edit_rope(model, json!({"rope_type": "yarn", "factor": 1.0}))?;
    let rope = model.config["rope_parameters"].clone();
    model.config.insert("rope_scaling".into(), rope);
    Ok(())
}

/// A dynamic rope that changes only past the longest prompt.
pub fn use_dynamic_rope(model: &mut Weights) -> Result<()> {
    model
        .config
        .insert("max_position_embeddings".into(), json!(8192));
    edit_rope(model, json!({"rope_type": "dynamic", "factor": 4.0}))
}

/// Another base, which the divisors undo for a prompt but not for a fingerprint's short phrases.
pub fn use_long_rope(model: &mut Weights) -> Result<()> {
    let decoder = model.decoder()?;
    let rope = &decoder.attentions().next().context("no attention")?.rope;
    let pairs = rope.channels / 2;
    let undoing = (0..pairs).map(|pair| 0.5_f64.powf(pair as f64 / pairs as f64));
    edit_rope(
        model,
        json!({
            "rope_type": "longrope", "rope_theta": 2.0 * rope.theta, "attention_factor": 1.0,
            "original_max_position_embeddings": SHORT_TOKENS,
            "long_factor": undoing.collect::<Vec<_>>(), "short_factor": vec![0.1; pairs],
        }),
    )
}

fn edit_rope(model: &mut Weights, changes: Value) -> Result<()> {
    model.config.remove("rope_scaling");
    let rope = model
        .config
        .get_mut("rope_parameters")
        .and_then(Value::as_object_mut);
    let changes = changes.as_object().cloned().unwrap_or_default();
    rope.context("no rope_parameters")?.extend(changes);
    Ok(())
}
