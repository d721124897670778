//! A validator's own copy of a worker's log. It takes only lines that pass, and never gives one up for
//! the worker's key alone.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use reax_common::files;
use reax_store::{Head, LogLine};

use super::client::Client;
use super::log::{Defect, fetch_log, read_log};
use super::verifier::{Trust, Verifier};

/// The other workers' files wait meanwhile.
const LONGEST_READ: Duration = Duration::from_secs(300);
/// For lines that are lost if the read is broken off.
const LONGEST_UNKEPT_READ: Duration = Duration::from_secs(1800);

pub struct Mirror {
    path: PathBuf,
    file: File,
    /// Those of the lines that have passed.
    bytes: u64,
    trust: Trust,
    audits: bool,
    verifier: Verifier,
    /// The end of the other log that was last read, and had no new authority.
    refused_log: Option<Head>,
}

impl Mirror {
    /// The copy has passed this program's audit before, if it leads to `audited`.
    pub fn open(path: &Path, trust: Trust, audits: bool, audited: Head) -> anyhow::Result<Self> {
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        file.try_lock()
            .map_err(|_| anyhow!("another command is writing {}", path.display()))?;
        let mut mirror = Self {
            path: path.into(),
            file,
            bytes: 0,
            trust,
            audits,
            verifier: Verifier::new(trust, audits, 0),
            refused_log: None,
        };
        if !mirror.load(audited).is_ok_and(|has_reached| has_reached) {
            mirror.load(Head::default())?;
        }
        Ok(mirror)
    }

    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// Gives whether the copy leads to `known`.
    fn load(&mut self, known: Head) -> anyhow::Result<bool> {
        let mut verifier = Verifier::new(self.trust, self.audits, known.length);
        let mut has_reached = known.length == 0;
        self.bytes = read_log(&self.path, |line| {
            verifier.take(line)?;
            has_reached |= verifier.head == known;
            Ok(())
        })?;
        let place = || self.path.display().to_string();
        verifier.require_proven().with_context(place)?;
        let length = self.file.metadata()?.len();
        if self.bytes > length {
            self.file.write_all_at(b"\n", length)?;
            self.bytes = length + 1;
        }
        self.verifier = verifier;
        Ok(has_reached)
    }

    /// Takes the worker's lines until the copy has `length`, or the log ends.
    pub async fn extend(&mut self, client: &Client, length: u64) -> anyhow::Result<()> {
        self.extend_within(client, length, LONGEST_READ).await
    }

    async fn extend_within(
        &mut self,
        client: &Client,
        length: u64,
        longest: Duration,
    ) -> anyhow::Result<()> {
        if length <= self.verifier.head.length {
            return Ok(());
        }
        let mut passed = self.verifier.head;
        let mut unwritten = String::new();
        let mut rejected = None;
        let verifier = &mut self.verifier;
        let start = Instant::now();
        let fetching = fetch_log(client, passed.length..length, |line: &LogLine| {
            let longest = match unwritten.is_empty() {
                true => longest,
                false => LONGEST_UNKEPT_READ,
            };
            ensure!(
                start.elapsed() < longest,
                "its log is not read to the end yet"
            );
            let text = serde_json::to_string(line)? + "\n";
            verifier
                .take(line)
                .inspect_err(|_| rejected = Some(text.clone()))?;
            unwritten += &text;
            if verifier.require_proven().is_ok() {
                self.file.write_all_at(unwritten.as_bytes(), self.bytes)?;
                self.bytes += unwritten.len() as u64;
                unwritten.clear();
                passed = verifier.head;
            }
            Ok(())
        });
        let fetched = fetching.await;
        let is_spoilt = rejected.is_some() || !unwritten.is_empty();
        let fetched = fetched.and_then(|()| Ok(self.verifier.require_proven()?));
        self.file.set_len(self.bytes)?;
        self.file.sync_all()?;
        if is_spoilt {
            self.load(passed)?;
        }
        if let Some(line) = rejected {
            // It is the evidence, if the worker has signed it.
            fs::write(self.path.with_added_extension("rejected"), line)?;
        }
        fetched
    }

    /// After a theft the owner's log may lack lines that the thief has signed. It replaces the copy if
    /// the approval key has authorised a key in it later than in the copy. Gives whether it has.
    pub async fn follow_new_authority(
        &mut self,
        client: &Client,
        end: Head,
    ) -> anyhow::Result<bool> {
        if self.verifier.head.length == 0 || self.refused_log == Some(end) {
            return Ok(false);
        }
        let path = self.path.with_added_extension("new");
        fs::write(&path, "")?;
        let mut other = Self::open(&path, self.trust, self.audits, Head::default())?;
        let extended = other
            .extend_within(client, end.length, LONGEST_UNKEPT_READ)
            .await;
        if extended.is_err() || other.verifier.authorised_at <= self.verifier.authorised_at {
            self.refused_log = Some(end).filter(|end| *end == other.verifier.head);
            fs::remove_file(&path)?;
            fs::remove_file(path.with_added_extension("rejected")).ok();
            return extended
                .map(|()| false)
                .or_else(|error| error.is::<Defect>().then_some(false).ok_or(error));
        }
        let aside = self.path.with_added_extension("replaced");
        fs::copy(&self.path, &aside)?;
        fs::rename(&path, &self.path)?;
        files::sync_folder_of(&self.path)?;
        tracing::warn!(
            "the approval key has authorised a new key on another log; the old copy is now {}",
            aside.display()
        );
        other.path = self.path.clone();
        *self = other;
        Ok(true)
    }
}
