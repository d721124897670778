//! `reax-runner screen`: one [`Request`] line in, and the listing of an image's layers out.
//!
//! The runner reports facts; the rules judge them.

use serde::{Deserialize, Serialize};

/// The output of `docker save`, where the layers are not files of their own.
pub const SAVED_IMAGE: &str = "image.tar";
/// Docker itself stacks no more.
pub const MAX_LAYERS: usize = 128;
/// Over all screened layers. A folder counts also where only a path implies it.
pub const MAX_ENTRIES: usize = 500_000;
pub const MAX_PATH_BYTES: usize = 1024;
/// All paths and link targets together, which the worker keeps in memory.
pub const MAX_NAMES_BYTES: usize = 128 << 20;
/// In the READMEs of one layer. Later ones are left out.
pub const MAX_LINKS: usize = 256;
/// A path and a link's target, with every byte escaped.
pub const MAX_LINE_BYTES: usize = 16 * MAX_PATH_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Whether the folder holds [`SAVED_IMAGE`]. Otherwise each layer is a file named by its place.
    pub saved: bool,
    /// The places of the layers to list. The lowest layer has place 0.
    pub layers: Vec<usize>,
    /// How much these layers may hold in total once they are decompressed.
    pub max_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Entry(Entry),
    /// After a layer's entries, the path of each file that a package manager has installed in it.
    Installed(String),
    /// A web address in a README of the layer, which may be that of the image's source.
    Link(Link),
    /// Ends a layer. `diff_id` is the SHA-256 in hex of its `bytes` decompressed bytes.
    Layer {
        diff_id: String,
        bytes: u64,
    },
    /// The last line, if the layer that was being read is at fault.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The README's.
    pub path: String,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Absolute, with no empty, `.` or `..` part.
    pub path: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File(Content),
    /// Another name for a file of the same layer.
    HardLink(Content),
    Symlink(String),
    Folder,
    /// An empty marker named `.wh.*`, which deletes something from the layers below.
    Whiteout,
    /// A device or a pipe.
    Special,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub size: u64,
    pub sha256: String,
    /// What the bytes look like, whatever the name says.
    pub format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Safetensors,
    Gguf,
    Numpy,
    Pickle,
    /// A zip of pickles or arrays, as `torch.save` and `numpy.savez` write.
    Zipped,
    Onnx,
    /// ELF: a program, a library or a cubin. It is no format of weights.
    Native,
}

impl Entry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn content(&self) -> Option<&Content> {
        match &self.kind {
            Kind::File(content) | Kind::HardLink(content) => Some(content),
            _ => None,
        }
    }
}
