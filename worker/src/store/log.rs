//! The public log: signed records, each of which holds the hash of the one before it.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256 as Hash;
use reax_rules::audit::{Record, Told};
use reax_rules::{Event, Rules};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::draws::Private;
use super::notes::Note;
use super::{Store, StoreError};
use crate::validator::Verified;

const MESSAGE_PREFIX: &str = "reax-log/1\n";

/// How far a log has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub length: u64,
    /// Of the last entry's text; zeros while there is none.
    pub hash: Hash,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogEntry<R> {
    /// From 1.
    pub number: u64,
    pub previous: Hash,
    pub at: Timestamp,
    pub record: R,
}

impl LogEntry<Record> {
    /// For a line of our own store. Its signature is not checked.
    pub fn of_line(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(serde_json::from_str::<LogLine>(text)?.entry.get())
    }
}

/// The signature covers the entry's very bytes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogLine<'a> {
    #[serde(borrow)]
    pub entry: &'a RawValue,
    #[serde(with = "hex")]
    signature: [u8; 64],
}

impl LogLine<'_> {
    fn head(&self, number: u64) -> Head {
        Head {
            length: number,
            hash: Hash(Sha256::digest(self.entry.get()).into()),
        }
    }

    /// The entry, if this key has signed it and it is the one after `head`, which then moves on.
    pub fn follow(&self, key: &VerifyingKey, head: &mut Head) -> Result<LogEntry<Record>, String> {
        let (message, signature) = (message(self.entry), Signature::from_bytes(&self.signature));
        key.verify_strict(message.as_bytes(), &signature)
            .or(Err("its signature is not this key's"))?;
        let entry: LogEntry<Record> =
            serde_json::from_str(self.entry.get()).map_err(|it| it.to_string())?;
        if (entry.number, entry.previous) != (head.length + 1, head.hash) {
            return Err("it does not follow the entry before it".into());
        }
        *head = self.head(entry.number);
        Ok(entry)
    }
}

fn message(entry: &RawValue) -> String {
    format!("{MESSAGE_PREFIX}{}", entry.get())
}

/// The writing end.
pub struct Trail {
    key: SigningKey,
    pub head: Head,
    pub told: Told,
    /// The latest record of the rulebook.
    pub rulebook: Option<Record>,
}

/// What is stored at once.
pub struct Addition<'a> {
    pub at: Timestamp,
    pub rules: &'a Rules,
    pub events: &'a [(Timestamp, Event)],
    pub records: &'a [Record],
    pub private: Private<'a>,
}

/// Marks a backup. More of its log may have been published since, which a new entry would contradict.
#[derive(Serialize, Deserialize)]
pub struct Restored;

impl Note for Restored {
    const KIND: &str = "restored";
}

impl Trail {
    pub fn open(store: &Store, key: SigningKey) -> Result<Self, StoreError> {
        match store.note("")? {
            Some(Restored) => Err(StoreError::Restored),
            None => Self::open_to_catch_up(store, key),
        }
    }

    pub fn open_to_catch_up(store: &Store, key: SigningKey) -> Result<Self, StoreError> {
        let mut trail = Self {
            key,
            head: Head::default(),
            told: Told::default(),
            rulebook: None,
        };
        store.read_log(0, |text| {
            let line: LogLine = serde_json::from_str(text)?;
            let entry: LogEntry<Record> = serde_json::from_str(line.entry.get())?;
            if entry.number == 1 {
                let key = trail.key.verifying_key();
                line.follow(&key, &mut Head::default())
                    .or(Err(StoreError::OtherSigningKey))?;
            }
            trail.head = line.head(entry.number);
            trail.note(&entry.record);
            Ok(())
        })?;
        Ok(trail)
    }

    pub fn key(&self) -> &SigningKey {
        &self.key
    }

    pub fn append(&mut self, store: &mut Store, it: Addition) -> Result<(), StoreError> {
        let (mut head, mut lines) = (self.head, Vec::new());
        for record in it.records {
            let entry = LogEntry {
                number: head.length + 1,
                previous: head.hash,
                at: it.at,
                record,
            };
            let entry = &*serde_json::value::to_raw_value(&entry)?;
            let line = LogLine {
                entry,
                signature: self.key.sign(message(entry).as_bytes()).to_bytes(),
            };
            lines.push(serde_json::to_string(&line)?);
            head = line.head(head.length + 1);
        }
        store.append(it.rules, it.events, &lines, it.private)?;
        self.head = head;
        it.records.iter().for_each(|record| self.note(record));
        Ok(())
    }

    /// Stores the next entry as it was once published, with the events that it holds.
    pub fn adopt(
        &mut self,
        store: &mut Store,
        Verified { line, entry, head }: &Verified,
        rules: &Rules,
        private: Private,
    ) -> Result<(), StoreError> {
        store.append(
            rules,
            &entry.record.events(entry.at),
            std::slice::from_ref(line),
            private,
        )?;
        self.head = *head;
        self.note(&entry.record);
        Ok(())
    }

    fn note(&mut self, record: &Record) {
        self.told.follow(record);
        if let Record::Rulebook { .. } = record {
            self.rulebook = Some(record.clone());
        }
    }
}
