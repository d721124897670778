//! A model in memory, in F32, and the edits that disguises are made of.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use candle_core::{D, DType, Device, Tensor};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reax_runner::config::{DecoderConfig, ModelConfig};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

pub const ROWS: D = D::Minus2;
pub const COLUMNS: D = D::Minus1;
pub const EMBEDDING: &str = "model.embed_tokens.weight";
pub const HEAD: &str = "lm_head.weight";

pub struct Weights {
    pub folder: PathBuf,
    pub config: Map<String, Value>,
    pub tokenizer: Value,
    pub tensors: BTreeMap<String, Tensor>,
    /// How it will be saved.
    pub dtype: DType,
    pub shards: usize,
    pub has_stray_file: bool,
    /// Names and texts.
    pub other_files: Vec<(&'static str, String)>,
    rng: ChaCha8Rng,
}

impl Weights {
    pub fn load(folder: &Path, seed: u64) -> Result<Self> {
        let stored =
            candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu)?;
        let widened = stored
            .into_iter()
            .map(|(name, tensor)| Ok((name, tensor.to_dtype(DType::F32)?)));
        Ok(Self {
            folder: folder.into(),
            config: serde_json::from_slice(&fs::read(folder.join("config.json"))?)?,
            tokenizer: serde_json::from_slice(&fs::read(folder.join("tokenizer.json"))?)?,
            tensors: widened.collect::<Result<_>>()?,
            dtype: DType::F32,
            shards: 1,
            has_stray_file: false,
            other_files: Vec::new(),
            rng: ChaCha8Rng::seed_from_u64(seed),
        })
    }

    pub fn save(&self) -> Result<TempDir> {
        let dir = TempDir::new()?;
        let path = |name: &str| dir.path().join(name);
        fs::write(path("config.json"), json!(self.config).to_string())?;
        fs::write(path("tokenizer.json"), self.tokenizer.to_string())?;
        fs::copy(
            self.folder.join("tokenizer_config.json"),
            path("tokenizer_config.json"),
        )?;
        for (name, text) in &self.other_files {
            fs::write(path(name), text)?;
        }
        let mut files = HashMap::<_, HashMap<_, _>>::new();
        let mut index = Map::new();
        for (number, (name, tensor)) in self.tensors.iter().enumerate() {
            let file = match self.shards {
                1 => "model.safetensors".into(),
                shards => format!("part-{}.safetensors", number % shards),
            };
            index.insert(name.clone(), json!(file));
            files
                .entry(file)
                .or_default()
                .insert(name, tensor.to_dtype(self.dtype)?);
        }
        for (file, tensors) in files {
            candle_core::safetensors::save(&tensors, path(&file))?;
        }
        if self.shards > 1 {
            let index = json!({ "weight_map": index }).to_string();
            fs::write(path("model.safetensors.index.json"), index)?;
        }
        if self.has_stray_file {
            Tensor::new(&[1f32], &Device::Cpu)?
                .save_safetensors("stray", path("stray.safetensors"))?;
        }
        Ok(dir)
    }

    pub fn decoder(&self) -> Result<DecoderConfig> {
        Ok(ModelConfig::from_json(&self.config)?.decoder)
    }

    /// What comes before `suffix` in the names that end in it.
    pub fn prefixes(&self, suffix: &str) -> Vec<String> {
        self.tensors
            .keys()
            .filter_map(|name| name.strip_suffix(suffix))
            .map(Into::into)
            .collect()
    }

    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.tensors
            .get(name)
            .with_context(|| format!("{name} is missing"))
    }

    pub fn edit(
        &mut self,
        name: &str,
        edit: impl FnOnce(&Tensor) -> candle_core::Result<Tensor>,
    ) -> Result<()> {
        self.tensors
            .insert(name.into(), edit(self.get(name)?)?.contiguous()?);
        Ok(())
    }

    pub fn reorder(
        &mut self,
        name: &str,
        dim: impl candle_core::shape::Dim,
        order: &[u32],
    ) -> Result<()> {
        self.edit(name, |tensor| {
            tensor.index_select(&Tensor::new(order, &Device::Cpu)?, dim)
        })
    }

    /// `dim` is [`ROWS`] or [`COLUMNS`].
    pub fn scale(&mut self, name: &str, dim: D, factors: &[f32]) -> Result<()> {
        let factors = Tensor::new(factors, &Device::Cpu)?;
        let factors = if dim == ROWS {
            factors.unsqueeze(1)?
        } else {
            factors
        };
        self.edit(name, |tensor| tensor.broadcast_mul(&factors))
    }

    pub fn untie(&mut self) -> Result<()> {
        let embedding = self.get(EMBEDDING)?.clone();
        self.tensors.entry(HEAD.into()).or_insert(embedding);
        self.config
            .insert("tie_word_embeddings".into(), json!(false));
        Ok(())
    }

    /// Uniform values with this root mean square.
    pub fn noise(&mut self, shape: &[usize], size: f64) -> Result<Tensor> {
        let bound = size as f32 * 3f32.sqrt();
        let values = (0..shape.iter().product()).map(|_| bound * self.rng.random_range(-1.0..1.0));
        Ok(Tensor::from_vec(values.collect(), shape, &Device::Cpu)?)
    }

    pub fn shuffled(&mut self, count: usize) -> Vec<u32> {
        let mut order: Vec<_> = (0..count as u32).collect();
        order.shuffle(&mut self.rng);
        order
    }

    /// Factors from a quarter to four, of either sign, and their inverses.
    pub fn factors(&mut self, count: usize) -> [Vec<f32>; 2] {
        let mut factor = || {
            4f32.powf(self.rng.random_range(-1.0..1.0))
                .copysign(self.rng.random_range(-1.0..1.0))
        };
        let factors: Vec<_> = (0..count).map(|_| factor()).collect();
        let inverses = factors.iter().map(|factor| factor.recip()).collect();
        [factors, inverses]
    }

    /// The length of its difference from `base`, as a share of its own.
    pub fn change_from(&self, base: &Self) -> Result<f64> {
        let mut change = 0.0;
        let mut whole = 0.0;
        for (name, tensor) in &self.tensors {
            change += squares(&(tensor - base.get(name)?)?)?;
            whole += squares(tensor)?;
        }
        Ok((change / whole).sqrt())
    }
}

pub fn squares(tensor: &Tensor) -> Result<f64> {
    Ok(tensor
        .flatten_all()?
        .to_vec1::<f32>()?
        .iter()
        .map(|&weight| f64::from(weight).powi(2))
        .sum())
}

/// An order of blocks as an order of their `size` members.
pub fn blocks(order: &[u32], size: usize) -> Vec<u32> {
    order
        .iter()
        .flat_map(|block| block * size as u32..(block + 1) * size as u32)
        .collect()
}
