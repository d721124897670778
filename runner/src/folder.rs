//! Reads a model folder's files within size limits.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::error::ModelError;

/// The limit on every JSON file but the tokenizer. serde_json limits nesting to 128 levels.
pub const MAX_JSON_BYTES: u64 = 16 << 20;
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Folder(PathBuf);

impl Folder {
    /// An absent or unreadable folder is the host's fault; an absent file is the model's.
    pub fn open(path: &Path) -> Result<Self, ModelError> {
        fs::read_dir(path).map_err(|cause| ModelError::io(path.display(), cause))?;
        Ok(Self(path.to_owned()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// The open file and its size in bytes.
    pub fn file(&self, name: &str) -> Result<(File, u64), ModelError> {
        let path = self.0.join(name);
        // Asked first because opening a named pipe would block.
        let metadata = fs::metadata(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::InvalidFilename | ErrorKind::InvalidInput => {
                ModelError::refused(name, "the file is missing")
            }
            _ => ModelError::io(name, cause),
        })?;
        if !metadata.is_file() {
            return Err(ModelError::refused(name, "not a regular file"));
        }
        let file = File::open(path).map_err(|cause| ModelError::io(name, cause))?;
        Ok((file, metadata.len()))
    }

    /// A text file's bytes, without any byte order mark.
    pub fn text(&self, name: &str, max_bytes: u64) -> Result<Vec<u8>, ModelError> {
        let (file, size) = self.file(name)?;
        if size > max_bytes {
            let (shift, unit) = if max_bytes < 1 << 20 {
                (10, "KiB")
            } else {
                (20, "MiB")
            };
            let cause = format!(
                "{size} bytes is over the limit of {} {unit}",
                max_bytes >> shift
            );
            return Err(ModelError::refused(name, cause));
        }
        let mut bytes = Vec::new();
        file.take(size)
            .read_to_end(&mut bytes)
            .map_err(|cause| ModelError::io(name, cause))?;
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(bytes)
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, ModelError> {
        self.json_within(name, MAX_JSON_BYTES)
    }

    pub fn json_within<T: DeserializeOwned>(
        &self,
        name: &str,
        max_bytes: u64,
    ) -> Result<T, ModelError> {
        serde_json::from_slice(&quote_non_finite(&self.text(name, max_bytes)?))
            .map_err(|cause| ModelError::refused(name, cause))
    }

    pub fn sha256(&self, name: &str) -> Result<String, ModelError> {
        let mut file = io::BufReader::with_capacity(1 << 20, self.file(name)?.0);
        let mut hasher = Sha256::new();
        io::copy(&mut file, &mut hasher).map_err(|cause| ModelError::io(name, cause))?;
        Ok(hex::encode(hasher.finalize()))
    }
}

/// Python writes `NaN` and `Infinity` into JSON, and transformers reads them. As strings they are
/// harmless under a key that nothing reads, and a key that needs a number is refused by its name.
fn quote_non_finite(json: &[u8]) -> Cow<'_, [u8]> {
    // A string matches as a whole, so that the words inside one are passed over.
    static STRING_OR_WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"?|(NaN|-?Infinity)"#).expect("the pattern is valid")
    });
    STRING_OR_WORD.replace_all(json, |found: &Captures| match found.get(1) {
        Some(word) => [b"\"", word.as_bytes(), b"\""].concat(),
        None => found[0].to_vec(),
    })
}
