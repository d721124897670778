//! Upstream's three exact hashes, over every tensor of every safetensors file in a folder.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rayon::prelude::*;
use reax_protocol::fingerprint::{self, Hashes};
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
        })
    }

    /// Hashes these tensors now, so that what reads them next finds them in the page cache.
    pub fn take<'a>(&mut self, tensors: impl Iterator<Item = &'a str>) -> Result<(), ModelError> {
        let due: Vec<_> = tensors
            .filter_map(|name| self.left.remove_entry(name))
            .collect();
        let hash = |(name, shard): (String, usize)| {
            digests(&self.shards[shard], &name).map(|digests| (name, digests))
        };
        self.done.extend(
            due.into_par_iter()
                .map(hash)
                .collect::<Result<Vec<_>, _>>()?,
        );
        Ok(())
    }

    /// Hashes the tensors that are left, too.
    pub fn finish(mut self) -> Result<Hashes, ModelError> {
        let left: Vec<_> = self.left.keys().cloned().collect();
        self.take(left.iter().map(String::as_str))?;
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

fn digests(shard: &Shard, name: &str) -> Result<Digests, ModelError> {
    let info = shard
        .info(name)
        .ok_or_else(|| ModelError::refused(&shard.name, "it has changed"))?;
    let canonical = canonical(name);
    let sizes: Vec<_> = info.shape.iter().map(usize::to_string).collect();
    let header = format!("{}\0{}\0", info.dtype, sizes.join(","));
    let under = |name: &str| Sha256::new_with_prefix(format!("{name}\0{header}"));
    let mut named = under(name);
    let mut unnamed = Sha256::new_with_prefix(&header);
    let mut renamed = (canonical != name).then(|| under(&canonical));

    let size = info.data_offsets.1 - info.data_offsets.0;
    let mut buffer = vec![0; size.min(READ_BYTES)];
    for start in (0..size).step_by(READ_BYTES) {
        let bytes = &mut buffer[..READ_BYTES.min(size - start)];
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
