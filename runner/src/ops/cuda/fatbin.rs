//! The compiled kernels: the built-in ones, or those of a file.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::CudaError;

/// `scripts/build-kernels` makes it.
const BUILT_IN: &[u8] = include_bytes!("../../../kernels/kernels.fatbin");
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAGIC: u32 = 0xba55_ed50;

/// In words, because the driver reads the headers in place.
#[derive(Clone)]
pub struct Fatbin(Vec<u64>);

impl Fatbin {
    pub fn built_in() -> Self {
        Self::aligned(BUILT_IN)
    }

    pub fn read(path: &Path) -> Result<Self, CudaError> {
        let bad = |cause: String| CudaError::BadFatbin {
            file: path.display().to_string(),
            cause,
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| bad(cause.to_string()))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(bad(format!(
                "the file is over {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        // The driver is not told the length, and believes the header.
        match declared_bytes(&bytes) {
            None => Err(bad(
                "the file is no fatbin; scripts/build-kernels makes one".into(),
            )),
            Some(declared) if declared > bytes.len() as u64 => {
                Err(bad("the file is cut short".into()))
            }
            Some(_) => Ok(Self::aligned(&bytes)),
        }
    }

    fn aligned(bytes: &[u8]) -> Self {
        let word = |chunk: &[u8]| {
            let mut padded = [0; 8];
            padded[..chunk.len()].copy_from_slice(chunk);
            u64::from_ne_bytes(padded)
        };
        Self(bytes.chunks(8).map(word).collect())
    }

    pub(super) fn as_ptr(&self) -> *const u64 {
        self.0.as_ptr()
    }
}

/// A fatbin starts with its magic number, a version, the header's size and the size of the rest.
fn declared_bytes(bytes: &[u8]) -> Option<u64> {
    let (magic, rest) = bytes.split_first_chunk()?;
    let (header_bytes, rest) = rest.get(2..)?.split_first_chunk()?;
    let body_bytes = u64::from_le_bytes(*rest.first_chunk()?);
    (u32::from_le_bytes(*magic) == MAGIC)
        .then(|| body_bytes.saturating_add(u16::from_le_bytes(*header_bytes).into()))
}

impl fmt::Debug for Fatbin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fatbin")
    }
}
