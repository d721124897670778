//! The writing end of the public log.

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use reax_rules::audit::{LOGIC_VERSION, LoggedNeurons, Record};

use crate::connection::Store;
use crate::error::{Result, StoreError};
use crate::log::{Head, LogEntry, LogLine};

pub struct LogWriter {
    key: SigningKey,
    head: Head,
    logged_neurons: LoggedNeurons,
    rulebook: Option<Record>,
}

impl LogWriter {
    pub(crate) fn open(store: &Store, key: SigningKey) -> Result<Self> {
        let mut writer = Self {
            key,
            head: Head::default(),
            logged_neurons: LoggedNeurons::default(),
            rulebook: None,
        };
        store.read_log(0, |text| {
            let line: LogLine = serde_json::from_str(text)?;
            let entry: LogEntry<Record> = serde_json::from_str(line.entry.get())?;
            if entry.number == 1
                && line
                    .verify(&writer.key.verifying_key(), Head::default())
                    .is_err()
            {
                return Err(StoreError::OtherSigningKey);
            }
            if let Some(logic) = entry.record.logic().filter(|&logic| logic > LOGIC_VERSION) {
                return Err(StoreError::LaterLogic(logic));
            }
            writer.advance(line.head(entry.number), &[entry.record]);
            Ok(())
        })?;
        Ok(writer)
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// The neurons as the log has last listed them.
    pub fn logged_neurons(&self) -> &LoggedNeurons {
        &self.logged_neurons
    }

    /// The latest record of the rulebook.
    pub fn rulebook(&self) -> Option<&Record> {
        self.rulebook.as_ref()
    }

    /// The lines that would come next, and the head after them.
    pub(crate) fn sign(&self, at: Timestamp, records: &[Record]) -> Result<(Vec<String>, Head)> {
        let mut head = self.head;
        let mut lines = Vec::new();
        for record in records {
            let entry = LogEntry {
                number: head.length + 1,
                previous: head.hash,
                at,
                record,
            };
            let text = serde_json::value::to_raw_value(&entry)?;
            let line = LogLine::signed(&text, &self.key);
            lines.push(serde_json::to_string(&line)?);
            head = line.head(entry.number);
        }
        Ok((lines, head))
    }

    /// Call it once the lines of these records are stored.
    pub(crate) fn advance(&mut self, head: Head, records: &[Record]) {
        self.head = head;
        for record in records {
            self.logged_neurons.follow(record);
            if let Record::Rulebook { .. } = record {
                self.rulebook = Some(record.clone());
            }
        }
    }
}
