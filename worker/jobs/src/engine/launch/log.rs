//! What an engine prints, kept in two files of bounded size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use reax_common::text::sanitize;
use tokio::sync::SetOnce;
use tokio::time::timeout;

const MAX_FILE_BYTES: usize = 10_000_000;
const LAST_LINES: usize = 20;
const LAST_BYTES: usize = 8 << 10;
/// An engine's exit can be seen before its last output has arrived.
const DRAIN_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Log {
    /// `None` once it is sealed, or cannot be written.
    writer: Arc<Mutex<Option<Writer>>>,
    /// Set when the engine's output has ended.
    has_ended: Arc<SetOnce<()>>,
}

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
        Ok(Self {
            writer: Arc::new(Mutex::new(Some(writer))),
            has_ended: Arc::default(),
        })
    }

    pub fn seal(&self) {
        *self.writer() = None;
    }

    /// Safe to print. Empty once the log is sealed.
    pub async fn last_lines(&self) -> Vec<String> {
        timeout(DRAIN_WAIT, self.has_ended.wait()).await.ok();
        let written = self.writer().as_ref().map(|writer| fs::read(&writer.path));
        let bytes = written.and_then(Result::ok).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(LAST_BYTES)..]);
        let lines: Vec<_> = text.lines().map(sanitize).collect();
        lines[lines.len().saturating_sub(LAST_LINES)..].to_vec()
    }

    fn writer(&self) -> MutexGuard<'_, Option<Writer>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads to the end whatever happens, since an engine whose output is not read would stall.
    pub async fn record<E>(self, output: impl Stream<Item = Result<Bytes, E>>) {
        let mut output = pin!(output);
        while let Some(Ok(chunk)) = output.next().await {
            let mut writer = self.writer();
            if let Some(Err(error)) = writer.as_mut().map(|writer| writer.append(&chunk)) {
                tracing::warn!("cannot write an engine's log: {error}");
                *writer = None;
            }
        }
        self.has_ended.set(()).ok();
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
