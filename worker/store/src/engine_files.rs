//! The files of engine images, and the entry in which each content first appeared.

use std::collections::BTreeMap;

use reax_rules::engine::{EntryId, ScreenedFile, SharedFiles};
use rusqlite::{Transaction, params};

use crate::connection::Store;
use crate::error::Result;

impl Store {
    /// Sorted by path.
    pub fn engine_files(&self, entry: EntryId) -> Result<Vec<ScreenedFile>> {
        let query =
            "SELECT path, size, sha256, is_common, is_native FROM engine_files WHERE entry = ?";
        let mut statement = self.connection.prepare(query)?;
        let files = statement.query_map([entry.0], |row| {
            let (path, size, sha256, is_common, is_native) = row.try_into()?;
            Ok(ScreenedFile {
                path,
                size,
                sha256,
                is_common,
                is_native,
            })
        })?;
        Ok(files.collect::<rusqlite::Result<_>>()?)
    }

    /// The entry's files of `min_bytes` or more that an earlier entry holds too. Only the earlier
    /// entry decides whether a file is common: the later one could forge a package's record.
    pub fn shared_files(&self, entry: EntryId, min_bytes: u64) -> Result<Vec<SharedFiles>> {
        let mut statement = self.connection.prepare(
            "SELECT DISTINCT origin.entry, file.path
             FROM engine_files file JOIN engine_origins origin USING (sha256)
             WHERE file.entry = ?1 AND origin.entry < ?1 AND NOT origin.is_common
               AND file.size >= ?2 ORDER BY file.path",
        )?;
        let mut rows = statement.query(params![entry.0, min_bytes])?;
        let mut by_origin = BTreeMap::<_, Vec<String>>::new();
        while let Some(row) = rows.next()? {
            by_origin
                .entry(EntryId(row.get(0)?))
                .or_default()
                .push(row.get(1)?);
        }
        Ok(by_origin
            .into_iter()
            .map(|(origin, paths)| SharedFiles { origin, paths })
            .collect())
    }
}

/// Entries may come in any order, and more than once.
pub fn replace(transaction: &Transaction, entry: EntryId, files: &[ScreenedFile]) -> Result<()> {
    transaction.execute("DELETE FROM engine_files WHERE entry = ?", [entry.0])?;
    let mut insert = transaction.prepare("REPLACE INTO engine_files VALUES (?, ?, ?, ?, ?, ?)")?;
    let mut note_origin = transaction.prepare(
        "INSERT INTO engine_origins VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE
             SET is_common = ?3 OR (is_common AND entry = ?2), entry = ?2 WHERE entry >= ?2",
    )?;
    for ScreenedFile {
        path,
        size,
        sha256,
        is_common,
        is_native,
    } in files
    {
        insert.execute(params![entry.0, path, sha256, size, is_common, is_native])?;
        note_origin.execute(params![sha256, entry.0, is_common])?;
    }

    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Access, Journal, Private};

    #[test]
    fn content_is_traced_to_the_earliest_entry_whichever_is_screened_first() {
        let folder = tempfile::tempdir().unwrap();
        Store::create(&folder.path().join("store")).unwrap();
        let mut journal = Journal::open(&folder.path().join("store"), Access::Private).unwrap();
        let file = |path: &str, size, hash: &str| ScreenedFile {
            path: path.into(),
            size,
            sha256: hash.into(),
            is_common: path.starts_with("/package"),
            is_native: false,
        };
        let third = [
            file("/renamed", 300, "a"),
            file("/b", 300, "b"),
            file("/tiny", 299, "c"),
        ];
        journal
            .commit(Private::EngineFiles(EntryId(3), &third))
            .unwrap();
        journal
            .commit(Private::EngineFiles(EntryId(2), &third))
            .unwrap();
        journal
            .commit(Private::EngineFiles(
                EntryId(1),
                &[file("/a", 300, "a"), file("/c", 299, "c")],
            ))
            .unwrap();
        journal
            .commit(Private::EngineFiles(EntryId(3), &third))
            .unwrap();

        let from = |origin, path: &str| SharedFiles {
            origin,
            paths: vec![path.into()],
        };
        let shared = journal.store().shared_files(EntryId(3), 300).unwrap();
        assert_eq!(
            shared,
            [from(EntryId(1), "/renamed"), from(EntryId(2), "/b")]
        );
        assert_eq!(journal.store().shared_files(EntryId(1), 0).unwrap(), []);

        let fifth = [file("/package/d", 300, "d"), file("/package/e", 300, "e")];
        journal
            .commit(Private::EngineFiles(EntryId(5), &fifth))
            .unwrap();
        let fourth = [
            file("/d", 300, "d"),
            file("/package/e", 300, "e"),
            file("/z", 300, "e"),
        ];
        journal
            .commit(Private::EngineFiles(EntryId(4), &fourth))
            .unwrap();
        assert_eq!(
            journal.store().shared_files(EntryId(5), 300).unwrap(),
            [from(EntryId(4), "/package/d")]
        );
    }
}
