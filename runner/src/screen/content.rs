//! A file's hash, and the format that its bytes suggest.

use std::io::{self, Read};

use reax_protocol::screen::{Content, Format};
use sha2::{Digest, Sha256};

/// How much of each end of a file is looked at.
const WINDOW_BYTES: usize = 4096;
const CHUNK_BYTES: u64 = 256 << 10;
/// What `torch.save` wrote first before it wrote zips. Raw tensors follow the pickles.
const OLD_TORCH: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

pub fn read(file: &mut impl Read, size: u64) -> io::Result<Content> {
    let mut hash = Sha256::new();
    let mut length = 0;
    let mut head = Vec::new();
    let mut tail = Vec::new();
    loop {
        let kept = tail.len();
        let count = file.take(CHUNK_BYTES).read_to_end(&mut tail)?;
        if count == 0 {
            break;
        } else if length == 0 {
            head.extend(tail.iter().take(WINDOW_BYTES));
        }
        length += count as u64;
        hash.update(&tail[kept..]);
        tail.drain(..tail.len().saturating_sub(WINDOW_BYTES));
    }
    if length != size {
        return Err(io::Error::other("the layer ends inside this file"));
    }
    Ok(Content {
        size,
        sha256: hex::encode(hash.finalize()),
        format: format(&head, &tail, size),
    })
}

fn format(head: &[u8], tail: &[u8], size: u64) -> Option<Format> {
    // A zip names its first member at its start and its last ones at its end.
    let names_member = |suffix: &&str| contains(head, suffix) || contains(tail, suffix);
    match head {
        _ if is_safetensors(head, size) => Some(Format::Safetensors),
        [b'G', b'G', b'U', b'F', 1..=9, 0, 0, 0, ..] => Some(Format::Gguf),
        [0x7f, b'E', b'L', b'F', ..] => Some(Format::Native),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Format::Numpy),
        [0x80, 2..=5, rest @ ..] if tail.ends_with(b".") || rest.starts_with(OLD_TORCH) => {
            Some(Format::Pickle)
        }
        [b'P', b'K', 3, 4, ..] if [".pkl", ".npy", ".safetensors"].iter().any(names_member) => {
            Some(Format::Zipped)
        }
        _ => is_onnx(head, size).then_some(Format::Onnx),
    }
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}

/// The length of a JSON object that fits the file, and then its start.
fn is_safetensors(head: &[u8], size: u64) -> bool {
    let Some((length, header)) = head.split_first_chunk() else {
        return false;
    };
    let keys = header
        .trim_ascii_start()
        .strip_prefix(b"{")
        .map(<[u8]>::trim_ascii_start);
    (2..size).contains(&u64::from_le_bytes(*length))
        && keys.is_some_and(|keys| keys.starts_with(b"\""))
}

/// A protobuf of a small IR version, perhaps the producer's details, and a graph that fits the file.
fn is_onnx(head: &[u8], size: u64) -> bool {
    const MODEL_VERSION: u8 = 0x28;
    const TEXTS: [u8; 4] = [0x12, 0x1a, 0x22, 0x32];
    const GRAPH: u8 = 0x3a;
    /// A node, the name or an initializer.
    const GRAPH_STARTS: [u8; 3] = [0x0a, 0x12, 0x2a];
    let [0x08, 1..=32, fields @ ..] = head else {
        return false;
    };
    let mut fields = fields.iter().copied();
    while let (Some(tag), Some(number)) = (fields.next(), varint(&mut fields)) {
        if tag == GRAPH {
            return number < size && fields.next().is_some_and(|tag| GRAPH_STARTS.contains(&tag));
        } else if TEXTS.contains(&tag) {
            fields
                .by_ref()
                .take(number.try_into().unwrap_or(usize::MAX))
                .for_each(drop);
        } else if tag != MODEL_VERSION {
            break;
        }
    }
    false
}

fn varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u64> {
    let mut value = 0;
    for (shift, byte) in (0..64).step_by(7).zip(bytes) {
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
