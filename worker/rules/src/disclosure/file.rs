//! The file that `disclose` writes.

use reax_protocol::fingerprint::Sha256;
use sealed_pools::disclosure::{MarkedDraw, Opening};
use serde::{Deserialize, Serialize};

use crate::common::ModelRef;
use crate::model::{DrawNumber, EntryId};

pub const FORMAT: &str = "reax-disclosure/1";
pub const MAX_FILE_BYTES: usize = 256 << 20;

/// It needs no signature, since the log has the roots and the block's hash.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Disclosure {
    pub format: String,
    pub entry: EntryId,
    pub draws: Vec<DisclosedDraw>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DisclosedDraw {
    pub draw: DrawNumber,
    /// The model of each run, the entry's first.
    pub runs: Vec<ModelRef>,
    pub marks: MarkedDraw,
    pub opened: Vec<OpenedItem>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenedItem {
    /// Among the marks' items.
    pub place: usize,
    /// The line of the pool's file, and what leads from it to the pool's root.
    pub row: String,
    pub row_salt: Sha256,
    pub row_proof: Vec<Sha256>,
    pub opening: Opening,
}
