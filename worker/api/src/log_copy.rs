//! The public log in a file of its own, from which the API reads without touching the store.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

/// A page holds at least one entry, and more up to this size.
const PAGE_BYTES: u64 = 1 << 20;

/// A clone sees the entries that there were when it was made.
#[derive(Clone)]
pub struct LogCopy {
    /// Each line is followed by a comma. The file has no name, and goes with the worker.
    file: Arc<File>,
    /// Where each line starts, and then where the next will.
    offsets: Vec<u64>,
}

impl LogCopy {
    pub fn new(dir: &Path) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(dir)?.into(),
            offsets: vec![0],
        })
    }

    pub fn length(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn push(&mut self, line: &str) -> io::Result<()> {
        let end = self.offsets[self.length()];
        let line = format!("{line},");
        self.file.write_all_at(line.as_bytes(), end)?;
        self.offsets.push(end + line.len() as u64);
        Ok(())
    }

    /// How many lines it gives, and those lines with commas between them.
    pub fn read(&self, offset: usize, limit: usize) -> io::Result<(usize, Vec<u8>)> {
        let Some((&start, ends)) = self.offsets.get(offset..).and_then(<[u64]>::split_first) else {
            return Ok((0, Vec::new()));
        };
        let count = ends
            .partition_point(|end| end - start <= PAGE_BYTES)
            .max(1)
            .min(limit)
            .min(ends.len());
        let mut lines = vec![0; (self.offsets[offset + count] - start).saturating_sub(1) as usize];
        self.file.read_exact_at(&mut lines, start)?;
        Ok((count, lines))
    }
}
