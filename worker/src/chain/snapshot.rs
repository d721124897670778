//! The subnet at one block, as a node or the snapshot file gives it.

use std::collections::HashSet;

use jiff::Timestamp;
use reax_rules::{Coldkey, Hotkey, Metagraph, Neuron, Submission, parse_commitment};
use serde::{Deserialize, Serialize};

/// Used if the file gives no immunity period. Validators assume the same value.
const USUAL_IMMUNITY_BLOCKS: u64 = 7200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub block: u64,
    pub block_hash: BlockHash,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub immunity_blocks: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner_hotkey: Option<Hotkey>,
    pub commitments: Vec<Row>,
}

/// A registered hotkey and what it commits, which may be anything or nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub uid: u16,
    pub hotkey: Hotkey,
    pub coldkey: Coldkey,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registered_block: Option<u64>,
    /// When the commitment was last written.
    pub block: u64,
    /// It has no default, or a misspelt key would be a withdrawal.
    pub commitment: Fields,
}

/// A commitment's fields; `None` for one that is not plain text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenFields")]
pub struct Fields(pub Vec<Option<String>>);

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a commitment must be a string or a list of strings"
)]
enum WrittenFields {
    One(String),
    List(Vec<Option<String>>),
}

impl From<WrittenFields> for Fields {
    fn from(written: WrittenFields) -> Self {
        match written {
            WrittenFields::One(text) => Self(vec![Some(text)]),
            WrittenFields::List(fields) => Self(fields),
        }
    }
}

/// `0x` and 64 lower-case hex digits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BlockHash(String);

impl BlockHash {
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(format!("0x{}", hex::encode(bytes)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for BlockHash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = hex::FromHex::from_hex(text.strip_prefix("0x").unwrap_or(&text));
        bytes
            .map(Self::from_bytes)
            .map_err(|_| "a block hash must be 0x and 64 hex digits")
    }
}

impl Row {
    /// A commitment of one field, made at `block`.
    pub fn new(uid: u16, hotkey: Hotkey, coldkey: Coldkey, block: u64, text: &str) -> Self {
        let commitment = Fields(vec![Some(text.into())]);
        Self {
            uid,
            hotkey,
            coldkey,
            registered_block: None,
            block,
            commitment,
        }
    }
}

impl Snapshot {
    pub fn new(block: u64, block_hash: BlockHash, commitments: Vec<Row>) -> Self {
        Self {
            block,
            block_hash,
            time: None,
            immunity_blocks: None,
            owner_hotkey: None,
            commitments,
        }
    }

    /// Every row, and the UID of each whose commitment is void, with the reason.
    pub fn metagraph(&self) -> (Metagraph, Vec<(u16, String)>) {
        let mut ignored = Vec::new();
        let neurons = self.commitments.iter().map(|row| Neuron {
            uid: row.uid,
            hotkey: row.hotkey.clone(),
            coldkey: row.coldkey.clone(),
            registered_block: row.registered_block,
            commitment_block: row.block,
            submission: parse_commitment(&row.commitment.0).unwrap_or_else(|why| {
                ignored.push((row.uid, why.to_string()));
                Some(Submission::Void)
            }),
        });
        let metagraph = Metagraph {
            block: self.block,
            time: self.time,
            immunity_blocks: self.immunity_blocks.unwrap_or(USUAL_IMMUNITY_BLOCKS),
            owner: self.owner_hotkey.clone(),
            neurons: neurons.collect(),
        };
        (metagraph, ignored)
    }

    /// The first row that has the UID or the hotkey of an earlier one.
    pub fn repeated_uid(&self) -> Option<u16> {
        let mut uids = HashSet::new();
        let mut hotkeys = HashSet::new();
        let mut rows = self.commitments.iter();
        rows.find(|row| !uids.insert(row.uid) || !hotkeys.insert(&row.hotkey))
            .map(|row| row.uid)
    }
}
