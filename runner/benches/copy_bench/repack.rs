//! Disguises that change how a model is stored, or what it never uses.

use std::collections::HashSet;

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};
use reax_protocol::Prompt;
use reax_runner::package::Package;
use serde_json::json;

use crate::weights::{COLUMNS, EMBEDDING, HEAD, ROWS, Weights, squares};

const COMMON_WORDS: &str = include_str!("../../src/fingerprint/words.txt");
const EXTRA: usize = 24;

/// Other names, more files, and a tensor for each expert. It goes last, as the others need the names.
pub fn rename(model: &mut Weights) -> Result<()> {
    for experts in model.prefixes("gate_up_proj") {
        let mut take = |name| {
            model
                .tensors
                .remove(&format!("{experts}{name}"))
                .context(name)
        };
        let both = take("gate_up_proj")?.chunk(2, ROWS)?;
        let down = take("down_proj")?;
        for (name, all) in [("gate", &both[0]), ("up", &both[1]), ("down", &down)] {
            for expert in 0..all.dim(0)? {
                let name = format!("{experts}{expert}.{name}_proj.weight");
                model.tensors.insert(name, all.get(expert)?.contiguous()?);
            }
        }
    }
    let tensors = std::mem::take(&mut model.tensors).into_iter();
    model.tensors = tensors
        .map(|(name, tensor)| (name.replacen("model.", "model.language_model.", 1), tensor))
        .collect();
    model.shards = 3;
    Ok(())
}

pub fn renumber_tokens(model: &mut Weights) -> Result<()> {
    let rows = model.get(EMBEDDING)?.dim(0)?;
    let added = model.tokenizer["added_tokens"]
        .as_array()
        .context("no added tokens")?;
    let added: HashSet<_> = added.iter().map(|token| token["id"].clone()).collect();
    let vocabulary = model.tokenizer["model"]["vocab"]
        .as_object_mut()
        .context("no vocabulary")?;
    let mut ids: Vec<_> = vocabulary
        .values_mut()
        .filter(|id| !added.contains(id))
        .collect();
    let mut order: Vec<_> = (0..rows as u32).collect();
    let (front, back) = {
        let half = ids.len() / 2;
        ids.split_at_mut(half)
    };
    for (a, b) in front.iter_mut().zip(back) {
        let [first, second] = [&a, &b].map(|id| id.as_u64().unwrap_or_default() as usize);
        order.swap(first, second);
        std::mem::swap(*a, *b);
    }
    model.untie()?;
    [EMBEDDING, HEAD]
        .into_iter()
        .try_for_each(|name| model.reorder(name, 0, &order))
}

/// Loud noise in each row that these prompts and common words do not need, and more such rows.
pub fn wreck_unused_rows(model: &mut Weights, prompts: &[Prompt]) -> Result<()> {
    let tokenizer = Package::open(&model.folder)?.tokenizer;
    let words = COMMON_WORDS.replace('\n', " ");
    let mut used: HashSet<_> = tokenizer
        .encode(&format!("\" {words}\""))?
        .into_iter()
        .collect();
    for prompt in prompts {
        used.extend(tokenizer.encode_prompt(prompt)?);
    }
    model.untie()?;
    let (rows, width) = model.get(EMBEDDING)?.dims2()?;
    for (name, kept) in [
        (EMBEDDING, used),
        (HEAD, tokenizer.letters().iter().copied().collect()),
    ] {
        let is_free = (0..(rows + EXTRA) as u32).map(|row| f32::from(!kept.contains(&row)));
        let is_free = Tensor::from_iter(is_free, &Device::Cpu)?.unsqueeze(1)?;
        let junk = model
            .noise(&[rows + EXTRA, width], 1.0)?
            .broadcast_mul(&is_free)?;
        model.edit(name, |tensor| tensor.pad_with_zeros(0, 0, EXTRA)? + junk)?;
    }
    model
        .config
        .insert("vocab_size".into(), json!(rows + EXTRA));
    Ok(())
}

/// A stray file, MLP units that nothing reads, and a first layer that writes nothing.
pub fn add_dead_weights(model: &mut Weights) -> Result<()> {
    model.has_stray_file = true;
    let decoder = model.decoder()?;
    for mlp in model.prefixes("down_proj.weight") {
        for name in ["gate", "up"] {
            let junk = model.noise(&[EXTRA, decoder.hidden_size], 1.0)?;
            model.edit(&format!("{mlp}{name}_proj.weight"), |tensor| {
                Tensor::cat(&[tensor, &junk], 0)
            })?;
        }
        model.edit(&format!("{mlp}down_proj.weight"), |tensor| {
            tensor.pad_with_zeros(COLUMNS, 0, EXTRA)
        })?;
    }
    let width = model.config["intermediate_size"]
        .as_u64()
        .context("no width")?;
    model
        .config
        .insert("intermediate_size".into(), json!(width + EXTRA as u64));

    for (name, tensor) in std::mem::take(&mut model.tensors) {
        let Some((layer, rest)) = name
            .strip_prefix("model.layers.")
            .and_then(|path| path.split_once('.'))
        else {
            model.tensors.insert(name, tensor);
            continue;
        };
        if layer == "0" {
            let writes = ["o_proj", "out_proj", "down_proj"]
                .iter()
                .any(|writer| rest.contains(writer));
            let junk = model.noise(tensor.dims(), if writes { 1e-9 } else { 0.1 })?;
            model.tensors.insert(name.clone(), junk);
        }
        model.tensors.insert(
            format!("model.layers.{}.{rest}", layer.parse::<usize>()? + 1),
            tensor,
        );
    }
    model
        .config
        .insert("num_hidden_layers".into(), json!(decoder.layers.len() + 1));
    if let Some(kinds) = model
        .config
        .get_mut("layer_types")
        .and_then(|kinds| kinds.as_array_mut())
    {
        kinds.insert(0, kinds[0].clone());
    }
    Ok(())
}

/// `size` is a share of each tensor's own.
pub fn add_noise(model: &mut Weights, size: f64) -> Result<()> {
    for (name, tensor) in model.tensors.clone() {
        let own = (squares(&tensor)? / tensor.elem_count() as f64).sqrt();
        let noise = model.noise(tensor.dims(), size * own)?;
        model.edit(&name, |tensor| tensor + noise)?;
    }
    Ok(())
}
