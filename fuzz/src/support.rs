//! The form of an input, scratch files, and the checks that several targets share.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

const BREAK: &[u8] = b"\n--\n";
/// Under the limit that `scripts/check/fuzz` gives one input.
const TIME_LIMIT: Duration = Duration::from_secs(8);

thread_local! {
    static SCRATCH: TempDir = TempDir::new().unwrap();
    static RUNTIME: Runtime = Builder::new_current_thread().enable_all().build().unwrap();
}

pub fn input<T: AsRef<[u8]>>(parser: u8, sections: impl IntoIterator<Item = T>) -> Vec<u8> {
    let sections: Vec<_> = sections
        .into_iter()
        .map(|section| section.as_ref().to_vec())
        .collect();
    [vec![parser], sections.join(BREAK)].concat()
}

/// There is always at least one.
pub fn sections(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut sections = Vec::new();
    let is_break = |window: &[u8]| window[0] == BREAK[0] && window == BREAK;
    while let Some(end) = bytes.windows(BREAK.len()).position(is_break) {
        sections.push(&bytes[..end]);
        bytes = &bytes[end + BREAK.len()..];
    }
    sections.push(bytes);
    sections
}

pub fn scratch() -> PathBuf {
    SCRATCH.with(|folder| folder.path().to_owned())
}

/// A private file in [`scratch`].
pub fn write(name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
    let path = scratch().join(name);
    let content = content.as_ref();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // ext4 writes a file out to the disk if it is emptied before it is rewritten.
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(&path);
    let mut file = file.unwrap();
    file.write_all(content).unwrap();
    file.set_len(content.len() as u64).unwrap();
    path
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let limited = async { tokio::time::timeout(TIME_LIMIT, future).await };
    RUNTIME
        .with(|runtime| runtime.block_on(limited))
        .expect("it hangs")
}

/// The result of `client`, while `server` runs beside it.
pub async fn served<T>(client: impl Future<Output = T>, server: impl Future<Output = ()>) -> T {
    let endless = async {
        server.await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        result = client => result,
        result = endless => result,
    }
}

/// What is stored as JSON must read back, which a number that is not finite does not.
#[track_caller]
pub fn assert_round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let json = serde_json::to_string(value).unwrap();
    assert_eq!(&serde_json::from_str::<T>(&json).unwrap(), value);
}

#[track_caller]
pub fn assert_probabilities(probabilities: &[f64], tolerance: f64) {
    assert!(
        probabilities
            .iter()
            .all(|probability| (0.0..=1.0).contains(probability)),
        "{probabilities:?}"
    );
    assert!(
        (probabilities.iter().sum::<f64>() - 1.0).abs() <= tolerance,
        "{probabilities:?}"
    );
}

/// For a message that quotes a miner and is published.
#[track_caller]
pub fn assert_publishable(message: &str) {
    assert!(
        message.len() < 32 << 10 && !message.contains(char::is_control),
        "{message:?}"
    );
}
