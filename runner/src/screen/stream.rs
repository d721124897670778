//! A layer's tar stream: decompressed, hashed and cut off at a limit.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use sha2::{Digest, Sha256};

const BUFFER_BYTES: usize = 256 << 10;

/// Tells the compression by the first bytes, as Docker does whatever the manifest says.
pub fn decompressed<'a>(blob: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut blob = BufReader::with_capacity(BUFFER_BYTES, blob);
    Ok(match blob.fill_buf()? {
        [0x1f, 0x8b, 0x08, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(blob)),
        // The second is a frame that zstd skips.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(blob)?)
        }
        // Refused even if it also reads as a plain tar, since Docker would see other files.
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            return Err(io::Error::other(
                "it is compressed with bzip2 or xz; use gzip or zstd",
            ));
        }
        _ => Box::new(blob),
    })
}

/// How far a [`Metered`] stream has been read, and how far it may be.
#[derive(Default)]
pub struct Meter {
    pub bytes: Cell<u64>,
    pub max_bytes: u64,
    /// Set between files, because the tar library reads a header of any length into memory.
    pub headers_end: Cell<Option<u64>>,
}

pub struct Metered<'a, R> {
    pub inner: R,
    pub meter: &'a Meter,
    pub hash: Sha256,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hash.update(&buffer[..count]);
        let bytes = self.meter.bytes.get().saturating_add(count as u64);
        self.meter.bytes.set(bytes);
        if bytes > self.meter.max_bytes {
            Err(too_large())
        } else if self.meter.headers_end.get().is_some_and(|end| bytes > end) {
            Err(io::Error::other("an entry's headers are too long"))
        } else {
            Ok(count)
        }
    }
}

pub fn too_large() -> io::Error {
    io::Error::other("the image unpacks to more than the limit; make it smaller")
}
