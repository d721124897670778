//! Upstream's three exact hashes, over every tensor of every safetensors file in a folder.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rayon::prelude::*;
use reax_protocol::fingerprint::{self, Hashes};
use safetensors::tensor::TensorInfo;
use sha2::{Digest, Sha256};

use crate::error::{Findings, ModelError};
use crate::folder::Folder;
use crate::package::listing::Listing;
use crate::package::readout::HEAD_FILE;
use crate::package::shard::Shard;

const READ_BYTES: usize = 256 << 10;
const OUTPUT_MATRIX: &str = "lm_head.weight";

pub struct Hasher {
    shards: Vec<Shard>,
    /// The shard of each tensor that has not been hashed.
    left: HashMap<String, usize>,
    done: BTreeMap<String, Digests>,
    /// The embedding's name and the head's, if the tied weights are stored only as the head.
    alias: Option<(String, &'static str)>,
}

/// In hex.
struct Digests {
    named: String,
    unnamed: String,
    /// With the canonical name, unless the tensor is a head.
    backbone: Option<(String, String)>,
}

impl Hasher {
    pub fn open(path: &Path) -> Result<Self, ModelError> {
        let folder = Folder::open(path)?;
        let mut findings = Findings::default();
        let listing = Listing::read(&folder, &mut findings)?;
        let listing = findings.conclude(Some(listing))?;
        let (shards, left) = Shard::open_all(&folder, listing.weight_files())?;
        Ok(Self {
            shards,
            left,
            done: BTreeMap::new(),
            alias: None,
        })
    }

    /// Without this, the backbone's hash would lack an embedding that is stored as the head.
    pub fn with_alias(self, alias: Option<(String, &'static str)>) -> Self {
        Self { alias, ..self }
    }

    /// Hashes these tensors now. Gives the bytes of as many as fit in `room_bytes`, by name.
    pub fn take<'a>(
        &mut self,
        tensors: impl Iterator<Item = &'a str>,
        mut room_bytes: usize,
    ) -> Result<HashMap<String, Vec<u8>>, ModelError> {
        let mut due = Vec::new();
        for (name, shard) in tensors.filter_map(|name| self.left.remove_entry(name)) {
            let shard = &self.shards[shard];
            let info = shard
                .info(&name)
                .ok_or_else(|| ModelError::refused(&shard.name, "it has changed"))?;
            let size = info.data_offsets.1 - info.data_offsets.0;
            let kept = (size <= room_bytes).then(|| vec![0; size]);
            room_bytes -= kept.as_ref().map_or(0, Vec::len);
            due.push((name, shard, info, kept));
        }
        let hashed = due.into_par_iter().map(|(name, shard, info, mut kept)| {
            let role = match &self.alias {
                Some((embedding, head)) if name == *head => embedding,
                _ => &name,
            };
            let digests = digests(shard, &name, canonical(role), info, kept.as_deref_mut())?;
            Ok((name, digests, kept))
        });
        let mut held = HashMap::new();
        for (name, digests, kept) in hashed.collect::<Result<Vec<_>, ModelError>>()? {
            held.extend(kept.map(|bytes| (name.clone(), bytes)));
            self.done.insert(name, digests);
        }
        Ok(held)
    }

    /// Hashes the tensors that are left, too.
    pub fn finish(mut self) -> Result<Hashes, ModelError> {
        let left: Vec<_> = self.left.keys().cloned().collect();
        self.take(left.iter().map(String::as_str), 0)?;
        let line = |name, digest| format!("{name}\t{digest}\n");
        let mut unnamed: Vec<_> = self
            .done
            .values()
            .map(|digests| digests.unnamed.as_str())
            .collect();
        let mut backbone: Vec<_> = self
            .done
            .values()
            .flat_map(|digests| &digests.backbone)
            .collect();
        unnamed.sort_unstable();
        backbone.sort_unstable();
        let hash = |text: String| fingerprint::Sha256(Sha256::digest(text).into());
        Ok(Hashes {
            named: hash(
                self.done
                    .iter()
                    .map(|(name, digests)| line(name, &digests.named))
                    .collect(),
            ),
            unnamed: hash(unnamed.concat()),
            backbone: hash(
                backbone
                    .iter()
                    .map(|(name, digest)| line(name, digest))
                    .collect(),
            ),
        })
    }
}

fn canonical(name: &str) -> String {
    let name = name.strip_prefix("base_model.model.").unwrap_or(name);
    let is_bare = name.starts_with("language_model.") || name.starts_with("visual.");
    if is_bare {
        format!("model.{name}")
    } else {
        name.into()
    }
}

/// Leaves the tensor's bytes in `kept`, which must have its size.
fn digests(
    shard: &Shard,
    name: &str,
    canonical: String,
    info: &TensorInfo,
    mut kept: Option<&mut [u8]>,
) -> Result<Digests, ModelError> {
    let sizes: Vec<_> = info.shape.iter().map(usize::to_string).collect();
    let header = format!("{}\0{}\0", info.dtype, sizes.join(","));
    let under = |name: &str| Sha256::new_with_prefix(format!("{name}\0{header}"));
    let mut named = under(name);
    let mut unnamed = Sha256::new_with_prefix(&header);
    let mut renamed = (canonical != name).then(|| under(&canonical));

    let size = info.data_offsets.1 - info.data_offsets.0;
    let mut buffer = vec![0; size.min(READ_BYTES)];
    for start in (0..size).step_by(READ_BYTES) {
        let room = kept
            .as_mut()
            .map_or(&mut buffer[..], |kept| &mut kept[start..]);
        let bytes = &mut room[..READ_BYTES.min(size - start)];
        shard.read(info, start, bytes)?;
        [&mut named, &mut unnamed]
            .into_iter()
            .chain(&mut renamed)
            .for_each(|hash| hash.update(&bytes));
    }
    let hex = |hasher: Sha256| hex::encode(hasher.finalize());
    let named = hex(named);
    let is_head = canonical == OUTPUT_MATRIX || shard.name.rsplit('/').next() == Some(HEAD_FILE);
    let backbone = (!is_head).then(|| (canonical, renamed.map_or_else(|| named.clone(), hex)));
    Ok(Digests {
        named,
        unnamed: hex(unnamed),
        backbone,
    })
}
