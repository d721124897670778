//! What upstream's files said of an entry that was taken over from them.

use jiff::Timestamp;
use reax_protocol::fingerprint::{Hashes, Sha256};
use serde::{Deserialize, Serialize};

use super::hashes::FingerprintHashes;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inherited {
    /// Named, unnamed and backbone, as far as the file has them.
    pub hashes: [Option<Sha256>; 3],
    /// Those that the track's own list gives this entry.
    pub other_hashes: Vec<Sha256>,
    pub parameters: Option<u64>,
    pub base_id: Option<Sha256>,
    /// When it was confirmed, and whether that was after its slot.
    pub confirmed: Option<(Timestamp, bool)>,
    /// The slot until which the commit cutoff held it.
    pub cutoff_hold: Option<Timestamp>,
    /// Whether it had passed upstream's admission and copy check.
    pub was_checked: bool,
    /// Whether it is decided and can no longer be fetched.
    pub is_lost: bool,
}

impl Inherited {
    /// A backbone that is the base's own belongs to no entry.
    pub(crate) fn owns(&self, later: &FingerprintHashes) -> bool {
        let Hashes {
            named,
            unnamed,
            backbone,
        } = later.hashes;
        let backbone = Some(backbone).filter(|hash| *hash != later.nearest_base.hashes.backbone);
        self.all_hashes()
            .any(|hash| [Some(named), Some(unnamed), backbone].contains(&Some(hash)))
    }

    pub(crate) fn all_hashes(&self) -> impl Iterator<Item = Sha256> {
        self.hashes
            .iter()
            .flatten()
            .chain(&self.other_hashes)
            .copied()
    }
}
