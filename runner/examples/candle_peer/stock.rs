//! The Llama and Qwen3 of candle-transformers, unchanged, in F32 on the CPU.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{llama, qwen3};
use reax_runner::package::Package;
use serde_json::Value;

pub enum StockModel {
    Llama(llama::Llama, llama::Cache),
    Qwen3(qwen3::ModelForCausalLM),
}

impl StockModel {
    /// Refuses a model with a setting that candle-transformers would silently ignore.
    pub fn load(folder: &Path, package: &Package) -> Result<Self> {
        let config = read_config(folder)?;
        let mut tensors = std::collections::HashMap::new();
        for file in package
            .files()
            .into_iter()
            .filter(|name| name.ends_with(".safetensors"))
        {
            tensors.extend(candle_core::safetensors::load(
                folder.join(file),
                &Device::Cpu,
            )?);
        }
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        match package.architecture.name {
            "LlamaForCausalLM" => Self::llama(config, weights),
            "Qwen3ForCausalLM" => Self::qwen3(config, weights),
            other => bail!("{other} is neither Llama nor Qwen3"),
        }
    }

    fn llama(config: Value, weights: VarBuilder) -> Result<Self> {
        let has_biases = config["attention_bias"] == true || config["mlp_bias"] == true;
        ensure!(!has_biases, "candle-transformers ignores a Llama's biases");
        let config = serde_json::from_value::<llama::LlamaConfig>(config)?.into_config(false);
        let cache = llama::Cache::new(false, DType::F32, &config, &Device::Cpu)?;
        Ok(Self::Llama(llama::Llama::load(weights, &config)?, cache))
    }

    fn qwen3(config: Value, weights: VarBuilder) -> Result<Self> {
        ensure!(
            config["use_sliding_window"] != true,
            "candle-transformers has no Qwen3 windows"
        );
        ensure!(
            config["rope_scaling"].is_null(),
            "candle-transformers ignores Qwen3 rope scaling"
        );
        Ok(Self::Qwen3(qwen3::ModelForCausalLM::new(
            &serde_json::from_value(config)?,
            weights,
        )?))
    }

    /// The logits of `letters` after the prompt. The models take no padding, so prompts go singly.
    pub fn logits(&mut self, prompt: &[u32], letters: &[u32]) -> Result<Vec<f32>> {
        let prompt = Tensor::new(prompt, &Device::Cpu)?.unsqueeze(0)?;
        let logits = match self {
            Self::Llama(model, cache) => model.forward(&prompt, 0, cache)?,
            Self::Qwen3(model) => {
                model.clear_kv_cache();
                model.forward(&prompt, 0)?
            }
        };
        let letters = Tensor::new(letters, &Device::Cpu)?;
        Ok(logits.flatten_all()?.index_select(&letters, 0)?.to_vec1()?)
    }
}

/// `config.json`, with `rope_parameters` in the older spelling, which alone the crate reads.
fn read_config(folder: &Path) -> Result<Value> {
    let text = fs::read(folder.join("config.json")).context("cannot read config.json")?;
    let mut config: Value = serde_json::from_slice(&text)?;
    let rope = config["rope_parameters"].clone();
    if let Some(theta) = rope.get("rope_theta") {
        config["rope_theta"] = theta.clone();
    }
    if rope["rope_type"]
        .as_str()
        .is_some_and(|kind| kind != "default")
    {
        config["rope_scaling"] = rope;
    }
    Ok(config)
}
