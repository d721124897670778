//! Has the sandboxed runner list an image's layers.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::mem;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reax_common::text::error_chain;
use reax_protocol::screen::{Entry, MAX_ENTRIES, MAX_LINE_BYTES, Reply, Request};
use reax_rules::Blamed;
use reax_rules::engine::{is_system_file, quoted};
use tempfile::TempDir;

use super::host::Images;
use super::shared::Shared;
use crate::engine::launch::STAGING_PREFIX;
use crate::model_files::folder;
use crate::sandbox::{Ending, Finished, Job, SandboxError};

const TIME_LIMIT: Duration = Duration::from_secs(1800);
const BLOCK_BYTES: u64 = 4096;
/// A tar without entries.
const EMPTY_LAYER: [u8; 1024] = [0; 1024];

/// How a run of the screen failed. A refused layer is a result, not a failure.
#[derive(Debug, thiserror::Error)]
enum ScreenError {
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
    fn folder(&self) -> PathBuf {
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

#[derive(Default)]
pub struct Listing {
    /// The layers that no reference has, lowest first.
    pub layers: Vec<Vec<Entry>>,
    /// For each of `layers`, the paths that came with a package or a common base.
    pub common: Vec<HashSet<String>>,
    /// About how much of a disk all listed layers take once unpacked.
    pub disk_bytes: u64,
    /// Why the screen stopped before the end.
    pub refusal: Option<String>,
}

struct Listed {
    entries: Vec<Entry>,
    installed: HashSet<String>,
    diff_id: String,
    bytes: u64,
}

impl Images<'_> {
    /// `diff_ids` are those that the image's config claims, for all its layers.
    pub async fn screen(
        &self,
        staging: Staging,
        request: &Request,
        diff_ids: &[String],
        shared: &Shared,
    ) -> Result<Listing, Blamed> {
        let mut listing = Listing::default();
        if request.layers.is_empty() {
            return Ok(listing);
        }
        let outcome = self.list(&staging, request).await;
        drop(staging);
        let (layers, mut refusal) = match outcome {
            Ok(listed) => listed,
            Err(cause) => return Err(self.blame_screen(cause).await),
        };
        let mut layers = layers.into_iter();
        for &place in &request.layers {
            let number = format!("layer {} of {}", place + 1, diff_ids.len());
            let Some(Listed {
                entries,
                mut installed,
                diff_id,
                bytes,
            }) = layers.next()
            else {
                let reason = quoted(&refusal.take().unwrap_or_default());
                listing.refusal = Some(format!("{number} is refused: {reason}"));
                break;
            };
            if diff_ids.get(place) != Some(&diff_id) {
                listing.refusal =
                    Some(format!("{number} is not the one in the config; build anew"));
                break;
            }
            let blocks = entries.len() as u64 * BLOCK_BYTES;
            listing.disk_bytes = listing
                .disk_bytes
                .saturating_add(bytes)
                .saturating_add(blocks);
            if !shared.diff_ids.contains(&diff_id) {
                let is_base = self.rules.title.common_layers.contains(&diff_id);
                let paths = entries.iter().map(|entry| &entry.path);
                installed.extend(
                    paths
                        .filter(|path| is_base || is_system_file(path))
                        .cloned(),
                );
                listing.common.push(installed);
                listing.layers.push(entries);
            }
        }
        Ok(listing)
    }

    /// The layers up to the first that is refused, and the reason for that.
    async fn list(
        &self,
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
            max_lines: 2 * MAX_ENTRIES + request.layers.len(),
        };
        let mut layers = Vec::new();
        let mut entries = Vec::new();
        let mut refusal = None;
        let mut installed = HashSet::new();
        let mut on_line = |line: &[u8]| {
            match serde_json::from_slice(line) {
                Ok(Reply::Entry(entry)) => entries.push(entry),
                Ok(Reply::Installed(path)) => drop(installed.insert(path)),
                Ok(Reply::Layer { diff_id, bytes }) => {
                    let diff_id = format!("sha256:{diff_id}");
                    layers.push(Listed {
                        entries: mem::take(&mut entries),
                        installed: mem::take(&mut installed),
                        diff_id,
                        bytes,
                    });
                }
                Ok(Reply::Refused(reason)) => refusal = Some(reason),
                Err(_) => return ControlFlow::Break(()),
            }
            ControlFlow::Continue(())
        };
        let run = tokio::time::timeout(TIME_LIMIT, self.sandbox.run(&job, &mut on_line)).await;
        let finished = run.map_err(|_| ScreenError::TimedOut)??;
        let is_whole = refusal.is_some() || layers.len() == request.layers.len();
        if finished.ending == Ending::Exited(0) && is_whole {
            Ok((layers, refusal))
        } else {
            Err(ScreenError::Ended(finished))
        }
    }

    /// The control is the screen of an empty layer.
    async fn blame_screen(&self, cause: ScreenError) -> Blamed {
        let control = async {
            let staging = Staging::new(self.workdir)?;
            folder::write_readable(&staging.file(0), &EMPTY_LAYER)?;
            let request = Request {
                saved: false,
                layers: vec![0],
                max_bytes: u64::MAX,
            };
            self.list(&staging, &request).await
        };
        match control.await {
            Ok(_) => Blamed::unknown("the screen of the layers failed")
                .with_detail(Some(error_chain(&cause))),
            Err(cause) => Blamed::host(format!(
                "the screen fails without the image too: {}",
                error_chain(&cause)
            )),
        }
    }
}
