//! A model's weights, in one file or in indexed shards, read by name and by row.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use candle_core::DType;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde::Deserialize;

use super::shard::Shard;
use crate::error::{Findings, ModelError};
use crate::folder::Folder;
use crate::source::Source;

pub const SINGLE_FILE: &str = "model.safetensors";
pub const INDEX_FILE: &str = "model.safetensors.index.json";
const MAX_SHARDS: usize = 256;
const COMPARE_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
struct Index {
    #[serde(default)]
    weight_map: BTreeMap<String, String>,
}

pub struct Checkpoint {
    shards: Vec<Shard>,
    holders: HashMap<String, usize>,
    /// A name that no tensor is stored under, and the stored tensor that it stands for.
    pub(crate) alias: Option<(String, &'static str)>,
    /// The shards that an index names although the single file is used.
    stale_shards: Vec<String>,
    /// The index, or the only shard.
    main_file: &'static str,
}

impl Checkpoint {
    pub(crate) fn open(folder: &Folder) -> Result<Self, ModelError> {
        if !folder.has(INDEX_FILE) {
            return Self::single(folder, SINGLE_FILE);
        }
        let Index { weight_map } = folder.json(INDEX_FILE)?;
        let names: BTreeSet<&str> = weight_map.values().map(String::as_str).collect();
        // transformers prefers the single file. The index is then left over from an earlier save.
        if folder.has(SINGLE_FILE) && !names.contains(SINGLE_FILE) {
            return Ok(Self {
                stale_shards: names.into_iter().map(Into::into).collect(),
                ..Self::single(folder, SINGLE_FILE)?
            });
        }
        if names.len() > MAX_SHARDS {
            return Err(ModelError::refused(
                INDEX_FILE,
                format!("over {MAX_SHARDS} shards"),
            ));
        }
        if let Some(name) = names.iter().find(|name| !is_shard_name(name)) {
            let cause = format!("{name:?} is not a safetensors file at the root");
            return Err(ModelError::refused(INDEX_FILE, cause));
        }
        let mut findings = Findings::default();
        for name in names.iter().filter(|name| !folder.has(name)) {
            findings.add(
                name,
                format!("the file is missing, but {INDEX_FILE} lists it"),
            );
        }
        findings.conclude(Some(()))?;
        let (shards, holders) = Shard::open_all(folder, names)?;
        let checkpoint = Self {
            shards,
            holders,
            alias: None,
            stale_shards: Vec::new(),
            main_file: INDEX_FILE,
        };
        let mut findings = Findings::default();
        for (tensor, file) in &weight_map {
            if !checkpoint
                .find(tensor)
                .is_ok_and(|(shard, _)| shard.name == *file)
            {
                findings.add(INDEX_FILE, format!("{tensor} is not in {file}"));
            }
        }
        findings.conclude(Some(checkpoint))
    }

    pub(crate) fn single(folder: &Folder, file: &'static str) -> Result<Self, ModelError> {
        let (shards, holders) = Shard::open_all(folder, [file])?;
        Ok(Self {
            shards,
            holders,
            alias: None,
            stale_shards: Vec::new(),
            main_file: file,
        })
    }

    pub fn stale_shards(&self) -> &[String] {
        &self.stale_shards
    }

    pub fn main_file(&self) -> &str {
        self.main_file
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        let shards = self.shards.iter().map(|shard| shard.name.as_str());
        shards.chain((self.main_file == INDEX_FILE).then_some(INDEX_FILE))
    }

    /// Each tensor's file and name.
    pub fn tensors(&self) -> impl Iterator<Item = (&str, String)> {
        self.shards.iter().flat_map(|shard| {
            shard
                .tensors()
                .into_iter()
                .map(|(tensor, _)| (shard.name.as_str(), tensor))
        })
    }

    pub fn has(&self, tensor: &str) -> bool {
        self.holders.contains_key(tensor)
    }

    /// Refuses unless the tensor is there, with this shape and a dtype that can be computed with.
    pub fn check(&self, tensor: &str, shape: &[usize]) -> Result<(), ModelError> {
        let (shard, info) = self.find(tensor)?;
        float_dtype(shard, tensor, info)?;
        if info.shape != shape {
            let cause = format!(
                "{tensor} has shape {:?}; the config needs {shape:?}",
                info.shape
            );
            return Err(ModelError::refused(&shard.name, cause));
        }
        Ok(())
    }

    /// Refuses unless `copy` has the dtype, shape and bytes of the tensor that it is tied to.
    pub fn check_tied(&self, copy: &str, original: &str) -> Result<(), ModelError> {
        let (shard, info) = self.find(copy)?;
        let (other_shard, other) = self.find(original)?;
        let size = info.data_offsets.1 - info.data_offsets.0;
        let mut same = info.dtype == other.dtype && info.shape == other.shape;
        let mut start = 0;
        while same && start < size {
            let length = COMPARE_BYTES.min(size - start);
            let mut ours = vec![0; length];
            let mut theirs = vec![0; length];
            shard.read(info, start, &mut ours)?;
            other_shard.read(other, start, &mut theirs)?;
            same = ours == theirs;
            start += length;
        }
        let cause = format!(
            "{copy} differs from {original}, but tie_word_embeddings is set. If the head was \
             trained, set that key to false in config.json"
        );
        if same {
            Ok(())
        } else {
            Err(ModelError::refused(&shard.name, cause))
        }
    }

    fn find(&self, tensor: &str) -> Result<(&Shard, &TensorInfo), ModelError> {
        let tensor = match &self.alias {
            Some((name, stored)) if name == tensor => stored,
            _ => tensor,
        };
        let shard = self
            .holders
            .get(tensor)
            .and_then(|&index| self.shards.get(index));
        let found = shard.and_then(|shard| Some((shard, shard.info(tensor)?)));
        found.ok_or_else(|| ModelError::refused(self.main_file, format!("{tensor} is missing")))
    }
}

impl Source for Checkpoint {
    fn dtype(&self, tensor: &str) -> Result<DType, ModelError> {
        let (shard, info) = self.find(tensor)?;
        float_dtype(shard, tensor, info)
    }

    fn read(&self, tensor: &str, start: usize, out: &mut [u8]) -> Result<(), ModelError> {
        let (shard, info) = self.find(tensor)?;
        if start + out.len() > info.data_offsets.1 - info.data_offsets.0 {
            return Err(ModelError::refused(
                &shard.name,
                format!("{tensor} is short"),
            ));
        }
        shard.read(info, start, out)
    }
}

fn is_shard_name(name: &str) -> bool {
    name.ends_with(".safetensors") && !name.contains(['/', '\\']) && !name.contains("..")
}

fn float_dtype(shard: &Shard, tensor: &str, info: &TensorInfo) -> Result<DType, ModelError> {
    match info.dtype {
        Dtype::F32 => Ok(DType::F32),
        Dtype::F16 => Ok(DType::F16),
        Dtype::BF16 => Ok(DType::BF16),
        other => Err(ModelError::refused(
            &shard.name,
            format!("{tensor} is {other}; weights must be BF16, F16 or F32, not quantised"),
        )),
    }
}
