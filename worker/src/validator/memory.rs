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
    /// The end of the copy, and the worker's key there.
    pub head: Head,
    pub key: PublicKey,
    /// That of the program which has audited it.
    pub logic: u32,
    pub failure: Option<String>,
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
