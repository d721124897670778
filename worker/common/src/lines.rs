//! Reads a large text file one line at a time, with a limit on each line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("cannot read {path}")]
    Open { path: PathBuf, source: io::Error },
    #[error("{place}")]
    Read { place: String, source: io::Error },
    #[error("{place}: the line is over {max_bytes} bytes")]
    TooLong { place: String, max_bytes: usize },
}

/// A line that is not blank, less the white space and any byte order mark around it.
pub struct TextLine {
    pub text: String,
    /// `FILE:LINE`, for a message.
    pub place: String,
    /// The offset after its line feed, if it has one.
    pub end: Option<u64>,
}

pub struct TextLines {
    path: PathBuf,
    reader: BufReader<File>,
    max_bytes: usize,
    number: usize,
    offset: u64,
}

impl TextLines {
    pub fn open(path: &Path, max_line_bytes: usize) -> Result<Self, LineError> {
        let file = File::open(path).map_err(|source| LineError::Open {
            path: path.into(),
            source,
        })?;
        Ok(Self {
            path: path.into(),
            reader: BufReader::new(file),
            max_bytes: max_line_bytes,
            number: 0,
            offset: 0,
        })
    }

    /// `None` at the end of the file.
    pub fn next_line(&mut self) -> Result<Option<TextLine>, LineError> {
        let max_bytes = self.max_bytes;
        loop {
            self.number += 1;
            let place = format!("{}:{}", self.path.display(), self.number);
            let mut line = String::new();
            match self
                .reader
                .by_ref()
                .take(max_bytes as u64 + 1)
                .read_line(&mut line)
            {
                Ok(0) => return Ok(None),
                Ok(bytes) if bytes <= max_bytes => self.offset += bytes as u64,
                Ok(_) => return Err(LineError::TooLong { place, max_bytes }),
                Err(source) => return Err(LineError::Read { place, source }),
            }
            let text = line.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                let end = line.ends_with('\n').then_some(self.offset);
                return Ok(Some(TextLine {
                    text: text.into(),
                    place,
                    end,
                }));
            }
        }
    }
}
