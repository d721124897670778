//! The public log in a file of its own, from which the API reads without touching the store.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

/// A page holds at least one entry, and more up to this size.
const PAGE_BYTES: u64 = 1 << 20;

/// A clone sees the entries that there were when it was made. Push only to the original.
#[derive(Clone)]
pub struct LogCopy {
    /// Each line is followed by a comma. The file has no name, and goes with the worker.
    file: Arc<File>,
    /// Where each line starts, and then where the next will.
    offsets: Arc<RwLock<Vec<u64>>>,
    length: usize,
}

impl LogCopy {
    pub fn new(dir: &Path) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(dir)?.into(),
            offsets: RwLock::new(vec![0]).into(),
            length: 0,
        })
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn push(&mut self, line: &str) -> io::Result<()> {
        let end = self.offsets.read().unwrap_or_else(PoisonError::into_inner)[self.length];
        let line = format!("{line},");
        self.file.write_all_at(line.as_bytes(), end)?;
        let mut offsets = self.offsets.write().unwrap_or_else(PoisonError::into_inner);
        offsets.push(end + line.len() as u64);
        self.length += 1;
        Ok(())
    }

    /// How many lines the page has, and where they are, with commas between them.
    pub(crate) fn page(&self, offset: usize, limit: usize) -> (usize, Range<u64>) {
        let offsets = self.offsets.read().unwrap_or_else(PoisonError::into_inner);
        let Some([start, ends @ ..]) = offsets.get(offset..=self.length) else {
            return (0, 0..0);
        };
        let count = ends
            .partition_point(|end| end - start <= PAGE_BYTES)
            .max(1)
            .min(limit)
            .min(ends.len());
        let end = ends[..count].last().map_or(*start, |end| end - 1);
        (count, *start..end)
    }

    pub(crate) fn read(&self, bytes: Range<u64>) -> io::Result<Vec<u8>> {
        let mut text = vec![0; (bytes.end - bytes.start) as usize];
        self.file.read_exact_at(&mut text, bytes.start)?;
        Ok(text)
    }
}
