//! Subtensor's storage: the keys of the items that are read, and the layout of a commitment.

use blake2::digest::consts::U16;
use blake2::{Blake2b, Digest};
use parity_scale_codec::{Compact, Decode, DecodeAll};
use twox_hash::XxHash64;

use super::snapshot::Fields;

pub type Account = [u8; 32];

/// A plain field's tag is one more than its length.
const RAW_TAGS: std::ops::RangeInclusive<u8> = 1..=129;

fn twox64(seed: u64, bytes: &[u8]) -> [u8; 8] {
    XxHash64::oneshot(seed, bytes).to_le_bytes()
}

fn key(pallet: &str, item: &str, arguments: &[&[u8]]) -> Vec<u8> {
    let names = [pallet, item].map(|name| [0, 1].map(|seed| twox64(seed, name.as_bytes())));
    [names.as_flattened().as_flattened(), &arguments.concat()].concat()
}

pub fn time_key() -> Vec<u8> {
    key("Timestamp", "Now", &[])
}

pub fn subnet_key(item: &str, netuid: u16) -> Vec<u8> {
    key("SubtensorModule", item, &[&netuid.to_le_bytes()])
}

pub fn uid_key(item: &str, netuid: u16, uid: u16) -> Vec<u8> {
    key(
        "SubtensorModule",
        item,
        &[&netuid.to_le_bytes(), &uid.to_le_bytes()],
    )
}

pub fn coldkey_key(hotkey: &Account) -> Vec<u8> {
    key(
        "SubtensorModule",
        "Owner",
        &[&Blake2b::<U16>::digest(hotkey), hotkey],
    )
}

pub fn commitment_key(item: &str, netuid: u16, hotkey: &Account) -> Vec<u8> {
    key(
        "Commitments",
        item,
        &[&netuid.to_le_bytes(), &twox64(0, hotkey), hotkey],
    )
}

/// A commitment's fields, and the block from which they apply.
#[derive(Default)]
pub struct Written {
    pub block: u64,
    pub fields: Fields,
}

impl Written {
    /// It has no block, so the rules do not take it for a change of the miner's.
    pub fn undecodable() -> Self {
        Self {
            block: 0,
            fields: Fields(vec![None]),
        }
    }

    /// From `CommitmentOf`; `None` if the bytes do not have its layout.
    pub fn plain(mut bytes: &[u8]) -> Option<Self> {
        let (_deposit, block, count) = <(u64, u32, Compact<u32>)>::decode(&mut bytes).ok()?;
        let mut written = Self {
            block: block.into(),
            ..Self::default()
        };
        for _ in 0..count.0 {
            let tag = u8::decode(&mut bytes).ok()?;
            if !RAW_TAGS.contains(&tag) {
                // It voids the commitment, so its length and what follows do not matter.
                written.fields.0.push(None);
                return Some(written);
            }
            let text = bytes.split_off(..usize::from(tag - 1))?;
            written.fields.0.push(String::from_utf8(text.into()).ok());
        }
        // A later runtime may append to the value. But one that widens the deposit or the block would
        // seem to have no fields and bytes left over, and that must not pass for a withdrawal.
        (bytes.is_empty() || count.0 > 0).then_some(written)
    }

    /// From `RevealedCommitments`: the newest text, as the only field.
    pub fn revealed(mut bytes: &[u8]) -> Option<Self> {
        let reveals = Vec::<(Vec<u8>, u64)>::decode_all(&mut bytes).ok()?;
        let newest = reveals.into_iter().max_by_key(|(_, block)| *block);
        Some(newest.map_or_else(Self::default, |(text, block)| {
            // What was encrypted starts with its own length.
            let text = String::decode_all(&mut text.as_slice()).ok();
            Self {
                block,
                fields: Fields(vec![text]),
            }
        }))
    }
}
