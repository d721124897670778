//! `reax-runner pod files`: shows whether a pod has the same model folder as the worker.

use std::io;
use std::path::Path;

/// The number and the total size of the files at the folder's top.
pub fn summary(dir: &Path) -> io::Result<String> {
    let mut files = 0;
    let mut bytes = 0;
    for entry in dir.read_dir()? {
        let metadata = entry?.metadata()?;
        if metadata.is_file() {
            files += 1;
            bytes += metadata.len();
        }
    }
    Ok(format!("{files} files of {bytes} bytes"))
}
