//! The hash by which the Hub lists a file, taken piece by piece.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::api::Listed;

const READ_BYTES: usize = 1 << 20;

pub struct FileHash {
    state: State,
    /// How much of the file it has seen.
    pub bytes: u64,
}

enum State {
    Lfs(Sha256),
    Git(Sha1),
}

fn git_blob(size: u64) -> Sha1 {
    Sha1::new_with_prefix(format!("blob {size}\0"))
}

impl FileHash {
    pub fn new(file: &Listed) -> Self {
        let state = if file.is_lfs {
            State::Lfs(Sha256::new())
        } else {
            State::Git(git_blob(file.size))
        };
        Self { state, bytes: 0 }
    }

    /// Of as much of `file` as is at `path`.
    pub async fn read(file: &Listed, path: &Path) -> io::Result<Self> {
        let mut hash = Self::new(file);
        let mut stored = File::open(path)?;
        let mut buffer = vec![0; READ_BYTES];
        while let count @ 1.. = stored.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            // A shard takes many seconds, in which other downloads must go on and Ctrl-C must work.
            tokio::task::yield_now().await;
        }
        Ok(hash)
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        match &mut self.state {
            State::Lfs(hash) => hash.update(bytes),
            State::Git(hash) => hash.update(bytes),
        }
    }

    pub fn matches(self, file: &Listed) -> bool {
        let id = match self.state {
            // Git's id of such a file is that of a pointer which holds its SHA-256.
            State::Lfs(hash) => {
                let sha256 = hex::encode(hash.finalize());
                let spec = "https://git-lfs.github.com/spec/v1";
                let pointer = format!("version {spec}\noid sha256:{sha256}\nsize {}\n", file.size);
                git_blob(pointer.len() as u64).chain_update(pointer)
            }
            State::Git(hash) => hash,
        };
        self.bytes == file.size && hex::encode(id.finalize()) == file.git_id
    }
}
