//! Reading a worker's public log, from its API or from a copy, and keeping such a copy.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, anyhow};
use ed25519_dalek::VerifyingKey;
use reax_common::text::sanitize;
use reax_common::{TextLine, TextLines};
use reax_store::{Head, LogLine, Verified};
use serde::Deserialize;

use super::client::Client;

/// An import is one entry, and may be larger than the files that it came from.
const MAX_PAGE_BYTES: usize = 256 << 20;

/// The log could be read, but one of its entries fails a check.
#[derive(Debug, thiserror::Error)]
#[error("entry {number}: {}", sanitize(.why))]
pub struct Defect {
    pub number: u64,
    pub why: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    items: Vec<LogLine<'a>>,
}

fn verify(line: &LogLine, key: &VerifyingKey, head: &mut Head) -> Result<Verified, Defect> {
    let number = head.length + 1;
    let verified = line.verify(key, *head).map_err(|why| Defect {
        number,
        why: why.to_string(),
    })?;
    *head = verified.head;
    Ok(verified)
}

/// Visits each entry after `head`, and gives the log's end.
pub async fn fetch_log(
    client: &Client,
    mut head: Head,
    mut visit: impl FnMut(Verified) -> anyhow::Result<()>,
) -> anyhow::Result<Head> {
    loop {
        let page = client
            .body(&format!("v1/log?offset={}", head.length), MAX_PAGE_BYTES)
            .await?;
        let malformed = |why| Defect {
            number: head.length + 1,
            why: format!("its page is malformed: {why}"),
        };
        let Page { items } = serde_json::from_slice(&page).map_err(malformed)?;
        if items.is_empty() {
            return Ok(head);
        }
        items
            .iter()
            .try_for_each(|line| visit(verify(line, &client.key, &mut head)?))?;
    }
}

/// Visits each entry of a copy. Gives the log's end, and the bytes that lead to it: a last line with
/// no line feed was cut off while it was written.
pub fn read_log(
    path: &Path,
    key: &VerifyingKey,
    mut visit: impl FnMut(Verified) -> anyhow::Result<()>,
) -> anyhow::Result<(Head, u64)> {
    let mut head = Head::default();
    let mut bytes = 0;
    let mut lines = TextLines::open(path, MAX_PAGE_BYTES)?;
    while let Some(TextLine { text, place, end }) = lines.next_line()? {
        let line = serde_json::from_str(&text);
        if end.is_none() && line.as_ref().is_err_and(serde_json::Error::is_eof) {
            break;
        }
        let take = || visit(verify(&line?, key, &mut head)?);
        take().context(place)?;
        bytes = end.unwrap_or(u64::MAX);
    }
    Ok((head, bytes))
}

/// A copy of the log in a file, an entry a line.
pub struct Mirror {
    file: File,
    head: Head,
    bytes: u64,
}

impl Mirror {
    pub fn open(path: &Path, key: &VerifyingKey) -> anyhow::Result<Self> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        file.try_lock()
            .map_err(|_| anyhow!("another command is writing {}", path.display()))?;
        let (head, mut bytes) = read_log(path, key, |_| Ok(()))?;
        let length = file.metadata()?.len();
        if bytes > length {
            file.write_all_at(b"\n", length)?;
            bytes = length + 1;
        }
        Ok(Self { file, head, bytes })
    }

    pub async fn update(&mut self, client: &Client) -> anyhow::Result<()> {
        self.file.set_len(self.bytes)?;
        fetch_log(client, self.head, |Verified { line, head, .. }| {
            self.file
                .write_all_at(format!("{line}\n").as_bytes(), self.bytes)?;
            self.head = head;
            self.bytes += line.len() as u64 + 1;
            Ok(())
        })
        .await?;
        Ok(self.file.sync_all()?)
    }
}
