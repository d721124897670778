//! Has the sandboxed runner list archives that a miner has made.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::mem;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reax_protocol::screen::{Entry, Link, MAX_ENTRIES, MAX_LINE_BYTES, MAX_LINKS, Reply, Request};
use reax_rules::engine::quoted;
use tempfile::TempDir;

use crate::engine::launch::STAGING_PREFIX;
use crate::sandbox::{Ending, Finished, Job, Sandbox, SandboxError};

const TIME_LIMIT: Duration = Duration::from_secs(1800);

/// How a run of the screen failed. A refused layer is a result, not a failure.
#[derive(Debug, thiserror::Error)]
pub enum ScreenError {
    #[error(transparent)]
    Staging(#[from] io::Error),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("{}", Ending::TimedOut)]
    TimedOut,
    #[error("{} {}", .0.ending, quoted(&.0.stderr))]
    Ended(Finished),
}

/// A folder for the layers, which goes when this is dropped.
pub struct Staging(TempDir);

impl Staging {
    pub fn new(workdir: &Path) -> io::Result<Self> {
        fs::create_dir_all(workdir)?;
        tempfile::Builder::new()
            .prefix(STAGING_PREFIX)
            .tempdir_in(workdir)
            .map(Self)
    }

    /// Inside the temporary folder, which the sandbox's user could not read.
    pub fn folder(&self) -> PathBuf {
        self.0.path().join("layers")
    }

    pub fn file(&self, name: impl ToString) -> PathBuf {
        self.folder().join(name.to_string())
    }

    pub fn bytes(&self) -> u64 {
        let files = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let sizes = files.filter_map(|file| file.metadata().ok());
        sizes.map(|metadata| metadata.len()).sum()
    }

    /// By the file's first bytes, as Docker tells it. The second pattern is a frame that zstd skips.
    pub fn is_zstd(&self, name: impl ToString) -> bool {
        let mut magic = [0; 4];
        let read = File::open(self.file(name)).and_then(|mut file| file.read_exact(&mut magic));
        read.is_ok()
            && matches!(
                magic,
                [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18]
            )
    }
}

pub struct Listed {
    pub links: Vec<Link>,
    pub entries: Vec<Entry>,
    pub installed: HashSet<String>,
    pub diff_id: String,
    pub bytes: u64,
}

/// The layers up to the first that is refused, and the reason for that.
pub async fn list_layers(
    sandbox: &Sandbox,
    staging: &Staging,
    request: &Request,
) -> Result<(Vec<Listed>, Option<String>), ScreenError> {
    let job = Job {
        args: &["screen"],
        model: Some(&staging.folder()),
        input: &format!("{}\n", serde_json::json!(request)).into_bytes(),
        private: false,
        computes: false,
        max_line_bytes: MAX_LINE_BYTES,
        max_lines: 2 * MAX_ENTRIES + (1 + MAX_LINKS) * request.layers.len(),
        timeout: None,
    };
    let mut layers = Vec::new();
    let mut entries = Vec::new();
    let mut refusal = None;
    let mut links = Vec::new();
    let mut installed = HashSet::new();
    let mut on_line = |line: &[u8]| {
        match serde_json::from_slice(line) {
            Ok(Reply::Entry(entry)) => entries.push(entry),
            Ok(Reply::Installed(path)) => drop(installed.insert(path)),
            Ok(Reply::Link(link)) => links.push(link),
            Ok(Reply::Layer { diff_id, bytes }) => {
                let diff_id = format!("sha256:{diff_id}");
                layers.push(Listed {
                    entries: mem::take(&mut entries),
                    installed: mem::take(&mut installed),
                    links: mem::take(&mut links),
                    diff_id,
                    bytes,
                });
            }
            Ok(Reply::Refused(reason)) => refusal = Some(reason),
            Err(_) => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    };
    let run = tokio::time::timeout(TIME_LIMIT, sandbox.run(&job, &mut on_line)).await;
    let finished = run.map_err(|_| ScreenError::TimedOut)??;
    let is_whole = refusal.is_some() || layers.len() == request.layers.len();
    if finished.ending == Ending::Exited(0) && is_whole {
        Ok((layers, refusal))
    } else {
        Err(ScreenError::Ended(finished))
    }
}
