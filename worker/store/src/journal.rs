//! The only way to write: one transaction, which the state and the log then follow.

use std::path::Path;
use std::slice;
use std::sync::Arc;

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::upstream::Takeover;
use reax_rules::{Event, Rules, State, model};
use rusqlite::{Transaction, params};

use crate::connection::Store;
use crate::draws;
use crate::error::{Result, StoreError};
use crate::log::{Head, Verified};
use crate::log_writer::LogWriter;
use crate::notes::Restored;
use crate::private::Private;

/// What a journal may commit.
pub enum Access {
    /// Only private data. It works beside a running worker, and on a store with damaged events,
    /// because it reads none: the journal's state stays empty.
    Private,
    /// Everything. The caller must hold the lock of the worker's folder.
    Signing(SigningKey),
    /// The same, also for a backup whose log may be behind the published one.
    CatchingUp(SigningKey),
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

/// Events, the records that tell the public of them, and the evidence behind them.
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
    observers: Vec<Observer>,
}

impl Journal {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let store = Store::open_for_writing(path)?;
        let log = match access {
            Access::Private => None,
            Access::Signing(_) if store.note::<Restored>("")?.is_some() => {
                return Err(StoreError::Restored);
            }
            Access::Signing(key) | Access::CatchingUp(key) => Some(LogWriter::open(&store, key)?),
        };
        let state = match log {
            Some(_) => store.state()?,
            None => State::default(),
        };
        Ok(Self {
            state: state.into(),
            store,
            log,
            observers: Vec::new(),
        })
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

    pub fn observe(&mut self, observer: Observer) {
        self.observers.push(observer);
    }

    /// Stores all of it or nothing. Only then do the state and the log's head move.
    pub fn commit<'a>(&mut self, commit: impl Into<Commit<'a>>) -> Result<()> {
        match commit.into() {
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
        let transaction = self.store.connection.transaction()?;
        insert_events(&transaction, rules, events)?;
        for line in logged.lines {
            transaction.execute("INSERT INTO log (line) VALUES (?)", [line])?;
        }
        private.write(&transaction)?;
        transaction.commit()?;

        log.advance(logged.head, logged.records);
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
    records: &'a [Record],
    lines: &'a [String],
    head: Head,
}

fn insert_events(
    transaction: &Transaction,
    rules: &Rules,
    events: &[(Timestamp, Event)],
) -> Result<()> {
    let insert_rules =
        "INSERT INTO rules (settings) VALUES (?) ON CONFLICT DO UPDATE SET id = id RETURNING id";
    let settings = serde_json::to_string(rules)?;
    let version: i64 = transaction.query_row(insert_rules, [&settings], |row| row.get(0))?;
    let mut insert =
        transaction.prepare_cached("INSERT INTO events (at, rules, event) VALUES (?, ?, ?)")?;
    for (at, event) in events {
        insert.execute(params![
            at.to_string(),
            version,
            serde_json::to_string(event)?
        ])?;
        if let Event::Model(model::Event::DrawClosed {
            draw, spent: true, ..
        }) = event
        {
            draws::count_uses(transaction, *draw, *at)?;
        }
    }
    Ok(())
}
