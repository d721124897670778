//! The writing end of the public log.

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use reax_rules::audit::{LoggedNeurons, Record};

use crate::error::Result;
use crate::log::{Head, LogEntry, LogLine};

pub struct LogWriter {
    key: SigningKey,
    head: Head,
    latest_time: Timestamp,
    logged_neurons: LoggedNeurons,
    rulebook: Option<Record>,
}

impl LogWriter {
    /// The writer of an empty log.
    pub(crate) fn new(key: SigningKey) -> Self {
        Self {
            key,
            head: Head::default(),
            latest_time: Timestamp::MIN,
            logged_neurons: LoggedNeurons::default(),
            rulebook: None,
        }
    }

    /// The latest time of any entry since the clock was last set back.
    pub fn latest_time(&self) -> Timestamp {
        self.latest_time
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
    pub(crate) fn advance(&mut self, head: Head, at: Timestamp, records: &[Record]) {
        self.head = head;
        for record in records {
            self.latest_time = record.latest_time(self.latest_time, at);
            self.logged_neurons.follow(record);
            if let Record::Rulebook { .. } = record {
                self.rulebook = Some(record.clone());
            }
        }
    }
}
