//! The layers inside the output of `docker save`.
//!
//! Before Docker 25 they are `ID/layer.tar`, where a repeated layer is a link; since then they are
//! `blobs/sha256/HASH`, which the containerd store leaves compressed. `manifest.json` names both.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};

use serde::Deserialize;

const MAX_MEMBERS: usize = 10_000;
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    layers: Vec<PathBuf>,
}

pub struct SavedImage {
    file: File,
    /// Each member's offset and size.
    members: HashMap<PathBuf, (u64, u64)>,
    layers: Vec<PathBuf>,
}

impl SavedImage {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut members = HashMap::new();
        let mut links = Vec::new();
        for member in tar::Archive::new(&file)
            .entries_with_seek()?
            .take(MAX_MEMBERS)
        {
            let member = member?;
            let name = member.path()?.into_owned();
            if let Some(target) = member.link_name()? {
                links.push((
                    name,
                    target.strip_prefix("..").unwrap_or(&target).to_owned(),
                ));
            } else {
                members.insert(name, (member.raw_file_position(), member.size()));
            }
        }
        for (name, target) in links {
            if let Some(&place) = members.get(&target) {
                members.insert(name, place);
            }
        }
        let mut saved = Self {
            file,
            members,
            layers: Vec::new(),
        };
        let manifest = saved
            .member(Path::new("manifest.json"))?
            .take(MAX_MANIFEST_BYTES);
        let [Manifest { layers }] = serde_json::from_str(&io::read_to_string(manifest)?)?;
        saved.layers = layers;
        Ok(saved)
    }

    /// All layers share one file position, so read each before asking for the next.
    pub fn layer(&self, place: usize) -> io::Result<Take<&File>> {
        let missing = || io::Error::other(format!("the saved image has no layer {place}"));
        self.member(self.layers.get(place).ok_or_else(missing)?)
    }

    fn member(&self, name: &Path) -> io::Result<Take<&File>> {
        let missing = || io::Error::other(format!("the saved image lacks {name:?}"));
        let &(offset, size) = self.members.get(name).ok_or_else(missing)?;
        (&self.file).seek(SeekFrom::Start(offset))?;
        Ok((&self.file).take(size))
    }
}
