//! The only way to write: one transaction, which the state and the log then follow.

use std::cmp::Ordering;
use std::path::Path;
use std::slice;
use std::sync::Arc;

use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Order};
use reax_rules::upstream::Takeover;
use reax_rules::{Event, Repair, Rules, State, model};
use rusqlite::{Transaction, params};

use crate::connection::Store;
use crate::error::{Result, StoreError};
use crate::kept_log::KeptLog;
use crate::keys::{KeyChange, Signer};
use crate::log::{Head, Verified};
use crate::log_writer::LogWriter;
use crate::notes::LogIsKept;
use crate::private::{Private, set_highest_block};
use crate::recovery::{keep_log, recover};
use crate::{draws, retired_items, share_history};

/// What a journal may commit.
pub enum Access {
    /// Only private data. It works beside a running worker, and on a store with damaged events,
    /// because it reads none: the journal's state stays empty.
    Private,
    /// Everything. The caller must hold the lock of the worker's folder.
    Signing(Signer),
    /// The same, also for a backup or a rolled-back store, whose log may be behind the published one.
    CatchingUp(Signer),
}

/// What is stored at once, or not at all.
pub enum Commit<'a> {
    Private(Private<'a>),
    Public(Public<'a>),
    /// Upstream's history, whose events keep their own times.
    Import {
        at: Timestamp,
        rules: &'a Rules,
        takeover: &'a Takeover,
    },
    /// The next entry of the log as it was once published, with the events that it holds.
    Adopted {
        entry: &'a Verified,
        rules: &'a Rules,
        private: Private<'a>,
    },
}

/// Events, the records that tell the public of them, and the evidence behind them. The records must hold
/// every event, or the next start takes it for damage.
pub struct Public<'a> {
    pub at: Timestamp,
    /// Those that gave the events.
    pub rules: &'a Rules,
    pub events: &'a [Event],
    pub records: &'a [Record],
    pub private: Private<'a>,
}

impl<'a> From<Private<'a>> for Commit<'a> {
    fn from(private: Private<'a>) -> Self {
        Self::Private(private)
    }
}

impl<'a> From<Public<'a>> for Commit<'a> {
    fn from(public: Public<'a>) -> Self {
        Self::Public(public)
    }
}

/// Is shown each committed event, with the state just after it.
pub type Observer = Box<dyn FnMut(&State, &Event)>;

pub struct Journal {
    store: Store,
    state: Arc<State>,
    log: Option<LogWriter>,
    /// `None` while it catches up, since that file may then be ahead of the store.
    kept_log: Option<KeptLog>,
    /// Whether the store has the note [`LogIsKept`].
    is_marked_as_kept: bool,
    observers: Vec<Observer>,
}

impl Journal {
    /// With a key it first repairs the log from its kept copy, the events from the log, and the use
    /// counts from the events.
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let mut journal = Self {
            store: Store::open_for_writing(path)?,
            state: Arc::default(),
            log: None,
            kept_log: None,
            is_marked_as_kept: false,
            observers: Vec::new(),
        };
        let is_signing = matches!(access, Access::Signing(_));
        let (Access::Signing(signer) | Access::CatchingUp(signer)) = access else {
            return Ok(journal);
        };
        let store = &mut journal.store;
        let comparison = store.repair_from_kept_log(&signer.keyring())?;
        if is_signing {
            store.require_not_restored()?;
            comparison.require_caught_up(store)?;
        }
        let (log, state) = recover(store, &signer, &comparison)?;
        if is_signing {
            journal.kept_log = Some(keep_log(store, &comparison)?);
        }
        journal.log = Some(log);
        journal.state = state.into();
        journal.is_marked_as_kept = comparison.was_kept;
        journal.sync_kept_log()?;
        if let Some(change) = signer.changes.last().filter(|_| is_signing) {
            journal.log_key_change(change)?;
        }
        Ok(journal)
    }

    /// The key's file is replaced first, so no crash leaves a log that needs a key which is lost.
    fn log_key_change(&mut self, change: &KeyChange) -> Result<()> {
        let log = self.log()?;
        match log.head().length.cmp(&change.after) {
            Ordering::Greater => Ok(()),
            Ordering::Less => Err(StoreError::BeforeKeyChange(change.after)),
            Ordering::Equal => self.commit(Public {
                at: log.latest_time().max(Timestamp::UNIX_EPOCH),
                rules: &Rules::default(),
                events: &[],
                records: &[Record::Key(change.handover.clone())],
                private: Private::Nothing,
            }),
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The state as it is now, for use across commits. Drop it before the next event, or the whole
    /// state is copied.
    pub fn snapshot(&self) -> Arc<State> {
        self.state.clone()
    }

    pub fn log(&self) -> Result<&LogWriter> {
        self.log.as_ref().ok_or(StoreError::NoSigningKey)
    }

    /// The log's head, if a rollback of the store can no longer hide it. Publish nothing without it.
    pub fn kept_head(&self) -> Result<Head> {
        match &self.kept_log {
            Some(kept_log) if !kept_log.is_synced() => Err(StoreError::NotKept),
            _ => Ok(self.log()?.head()),
        }
    }

    pub fn observe(&mut self, observer: Observer) {
        self.observers.push(observer);
    }

    /// Stores all of it or nothing. Only then do the state and the log's head move.
    pub fn commit<'a>(&mut self, commit: impl Into<Commit<'a>>) -> Result<()> {
        self.store_commit(commit.into())?;
        self.sync_kept_log()
    }

    fn sync_kept_log(&mut self) -> Result<()> {
        let Some(kept_log) = &mut self.kept_log else {
            return Ok(());
        };
        kept_log.sync()?;
        if kept_log.has_lines() && !self.is_marked_as_kept {
            self.store_commit(Private::set_note("", &LogIsKept).into())?;
            // A damaged WAL must not take the note with it.
            let connection = &self.store.connection;
            connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
            self.is_marked_as_kept = true;
        }
        Ok(())
    }

    fn store_commit(&mut self, commit: Commit) -> Result<()> {
        match commit {
            Commit::Private(private) => {
                let transaction = self.store.connection.transaction()?;
                private.write(&transaction)?;
                Ok(transaction.commit()?)
            }
            Commit::Public(Public {
                at,
                rules,
                events,
                records,
                private,
            }) => {
                let events: Vec<_> = events.iter().map(|event| (at, event.clone())).collect();
                let (lines, head) = self.log()?.sign(at, records)?;
                self.append(
                    rules,
                    &events,
                    Logged {
                        at,
                        records,
                        lines: &lines,
                        head,
                    },
                    private,
                )
            }
            Commit::Import {
                at,
                rules,
                takeover,
            } => {
                let records = &[Record::import(&takeover.events)];
                let (lines, head) = self.log()?.sign(at, records)?;
                self.append(
                    rules,
                    &takeover.events,
                    Logged {
                        at,
                        records,
                        lines: &lines,
                        head,
                    },
                    Private::Takeover(takeover),
                )
            }
            Commit::Adopted {
                entry: Verified { line, entry, head },
                rules,
                private,
            } => {
                let logged = Logged {
                    at: entry.at,
                    records: slice::from_ref(&entry.record),
                    lines: slice::from_ref(line),
                    head: *head,
                };
                self.append(rules, &entry.record.events(entry.at), logged, private)
            }
        }
    }

    fn append(
        &mut self,
        rules: &Rules,
        events: &[(Timestamp, Event)],
        logged: Logged,
        private: Private,
    ) -> Result<()> {
        let log = self.log.as_mut().ok_or(StoreError::NoSigningKey)?;
        if let Some(kept_log) = &self.kept_log {
            kept_log.reserve(logged.lines)?;
        }
        let transaction = self.store.connection.transaction()?;
        insert_events(&transaction, rules, events)?;
        for line in logged.lines {
            transaction.execute("INSERT INTO log (line) VALUES (?)", [line])?;
        }
        private.write(&transaction)?;
        transaction.commit()?;

        log.advance(logged.head, logged.at, logged.records);
        if let Some(kept_log) = &mut self.kept_log {
            logged.lines.iter().for_each(|line| kept_log.push(line));
        }
        for (at, event) in events {
            Arc::make_mut(&mut self.state).apply(*at, event);
            for observer in &mut self.observers {
                observer(&self.state, event);
            }
        }
        Ok(())
    }
}

/// Records, their signed lines, and the log's head after them.
struct Logged<'a> {
    at: Timestamp,
    records: &'a [Record],
    lines: &'a [String],
    head: Head,
}

fn insert_events(
    transaction: &Transaction,
    rules: &Rules,
    events: &[(Timestamp, Event)],
) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    // An upsert would count as a change of the row's id, and SQLite would then read every event.
    let settings = serde_json::to_string(rules)?;
    transaction.execute(
        "INSERT OR IGNORE INTO rules (settings) VALUES (?)",
        [&settings],
    )?;
    let query = "SELECT id FROM rules WHERE settings = ?";
    let version: i64 = transaction.query_row(query, [&settings], |row| row.get(0))?;
    let mut insert =
        transaction.prepare_cached("INSERT INTO events (at, rules, event) VALUES (?, ?, ?)")?;
    for (at, event) in events {
        insert.execute(params![
            at.to_string(),
            version,
            serde_json::to_string(event)?
        ])?;
        match event {
            Event::Model(model::Event::DrawClosed {
                draw, spent: true, ..
            }) => draws::count_uses(transaction, *draw, *at)?,
            Event::Repaired(Repair::ClockSetBack { rewind, .. }) => {
                draws::set_uses_back(transaction, rewind)?;
                share_history::set_back(transaction, rewind)?
            }
            Event::Repaired(Repair::BlockSetBack { block }) => {
                set_highest_block(transaction, *block)?
            }
            Event::Ordered(Order {
                act: Act::Disclose(disclosed),
                ..
            }) => draws::mark_revealed(transaction, &disclosed.items)?,
            Event::Ordered(Order {
                act: Act::RetireItems(tags),
                ..
            }) => retired_items::use_up(transaction, tags)?,
            _ => {}
        }
    }
    Ok(())
}
