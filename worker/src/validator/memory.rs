//! What `follow` keeps in the state folder between its starts.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::Context;
use reax_common::files;
use reax_rules::audit::{LOGIC_VERSION, PublicKey};
use reax_store::Head;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const AUDITS_FILE: &str = ".reax-audit.json";
const MAX_BYTES: usize = 1 << 20;

/// By the key that the validator has given for the worker.
pub type Audits = BTreeMap<String, AuditStatus>;

#[derive(Clone, Serialize, Deserialize)]
pub struct AuditStatus {
    pub worker: String,
    /// The end of the copy.
    pub head: Head,
    /// Those that the copy hands over from or to.
    pub other_keys: Vec<PublicKey>,
    /// That of the program which has audited it.
    pub logic: u32,
    /// By what has failed: a file, or the log.
    pub failures: BTreeMap<String, String>,
    /// Decisions of an older logic, which are not derived again.
    pub older_records: usize,
    /// Whether the worker has a newer logic.
    pub is_behind: bool,
    pub notice: Option<String>,
}

impl AuditStatus {
    /// Another logic must audit the copy again.
    pub fn audited_head(&self) -> Head {
        match self.logic == LOGIC_VERSION {
            true => self.head,
            false => Head::default(),
        }
    }
}

/// One of the files in which `follow` remembers something. A missing one is empty.
pub fn read_memory<T: DeserializeOwned + Default>(path: &Path) -> anyhow::Result<T> {
    let read = || match files::read_text(path, MAX_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => anyhow::Ok(T::default()),
        text => Ok(serde_json::from_str(&text?)?),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn replace_if_changed(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    match std::fs::read(path) {
        Ok(old) if old == bytes => Ok(()),
        _ => files::replace_public(path, bytes)
            .with_context(|| format!("cannot write {}", path.display())),
    }
}
