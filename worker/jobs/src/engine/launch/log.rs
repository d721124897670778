//! What an engine prints, kept in two files of bounded size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};

const MAX_FILE_BYTES: usize = 10_000_000;

/// `None` once it is sealed, or cannot be written.
#[derive(Clone)]
pub struct Log(Arc<Mutex<Option<Writer>>>);

struct Writer {
    path: PathBuf,
    file: File,
    bytes: usize,
}

impl Log {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let writer = Writer {
            file: File::create(&path)?,
            path,
            bytes: 0,
        };
        Ok(Self(Arc::new(Mutex::new(Some(writer)))))
    }

    pub fn seal(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Reads to the end whatever happens, since an engine whose output is not read would stall.
    pub async fn record<E>(self, output: impl Stream<Item = Result<Bytes, E>>) {
        let mut output = pin!(output);
        while let Some(Ok(chunk)) = output.next().await {
            let mut writer = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(Err(error)) = writer.as_mut().map(|writer| writer.append(&chunk)) {
                tracing::warn!("cannot write an engine's log: {error}");
                *writer = None;
            }
        }
    }
}

impl Writer {
    fn append(&mut self, chunk: &[u8]) -> io::Result<()> {
        if self.bytes + chunk.len() > MAX_FILE_BYTES {
            fs::rename(&self.path, self.path.with_extension("log.1"))?;
            self.file = File::create(&self.path)?;
            self.bytes = 0;
        }
        self.bytes += chunk.len();
        self.file.write_all(chunk)
    }
}
