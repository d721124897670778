//! Small facts that are neither events nor evidence.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, Store};

/// A kind of note. Its JSON form is part of the store's format.
pub trait Note: Serialize + DeserializeOwned {
    const KIND: &str;
}

/// `name` tells notes of one kind apart, and is empty where there is only one.
impl Store {
    pub fn note<N: Note>(&self, name: &str) -> Result<Option<N>> {
        Ok(self
            .json_column("SELECT value FROM notes WHERE key = ?", [key::<N>(name)])?
            .pop())
    }

    pub fn set_note<N: Note>(&self, name: &str, note: &N) -> Result<()> {
        let values = params![key::<N>(name), serde_json::to_string(note)?];
        Ok(self
            .connection
            .execute("REPLACE INTO notes VALUES (?, ?)", values)
            .map(drop)?)
    }

    pub fn remove_note<N: Note>(&self, name: &str) -> Result<()> {
        Ok(self
            .connection
            .execute("DELETE FROM notes WHERE key = ?", [key::<N>(name)])
            .map(drop)?)
    }
}

fn key<N: Note>(name: &str) -> String {
    format!("{}/{name}", N::KIND)
}
