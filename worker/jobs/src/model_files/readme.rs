//! The start of a model's README, where its miner gives credit.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use reax_rules::ModelRef;

use super::error::FetchError;
use super::hub::Hub;

const NAME: &str = "README.md";
const MAX_BYTES: usize = 256 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// `None` if there is none. A link counts as none, since it could lead to a file of the owner's.
pub fn in_folder(dir: &Path) -> Result<Option<Vec<u8>>, FetchError> {
    let path = dir.join(NAME);
    if !path.symlink_metadata().is_ok_and(|file| file.is_file()) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES as u64)
        .read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

pub async fn at_hub(hub: &Hub, model: &ModelRef) -> Result<Option<Vec<u8>>, FetchError> {
    let read = async {
        let mut body = match hub
            .client
            .file(&model.repo, model.revision.as_str(), NAME, None)
            .await
        {
            Err(FetchError::Unreachable) => return Ok(None),
            body => body?,
        };
        let mut bytes = Vec::new();
        while bytes.len() < MAX_BYTES
            && let Some(chunk) = body.chunk().await?
        {
            bytes.extend(chunk);
        }
        bytes.truncate(MAX_BYTES);
        Ok(Some(bytes))
    };
    tokio::time::timeout(TIME_LIMIT, read)
        .await
        .unwrap_or(Err(FetchError::TimedOut))
}
