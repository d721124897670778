//! Reads the events beside the signed log, which has each of them too, and repairs them from it.

use jiff::Timestamp;
use reax_rules::audit::Record;
use reax_rules::model::DrawNumber;
use reax_rules::{Event, Repair, State, model};
use rusqlite::{Row, Rows, params};

use crate::connection::Store;
use crate::draws::{self, Announcement};
use crate::error::{Result, StoreFailure};
use crate::log::{Head, LogEntry, LogLine};

/// The stored events, folded, and where they differ from the log.
#[derive(Default)]
pub(crate) struct History {
    state: State,
    /// How many events the log holds. The table numbers them from 1, without gaps.
    count: i64,
    /// The log's event for each row that is missing or differs.
    wrong: Vec<(i64, Timestamp, Event)>,
    /// The first row that the log has no event for.
    extra: Option<i64>,
    /// What the wrong and the extra rows hold. Only they have the private figures.
    displaced: Vec<Event>,
    /// The log's latest announcement, if the store has another.
    announcement: Option<(DrawNumber, Announcement)>,
    /// Each draw that has used up its items, and when, as the log has them.
    pub spent_draws: Vec<(DrawNumber, Timestamp)>,
}

/// A field is `None` if it cannot be parsed.
struct StoredEvent {
    number: i64,
    at: Option<Timestamp>,
    event: Option<Event>,
}

impl StoredEvent {
    fn next(rows: &mut Rows) -> Result<Option<Self>> {
        let Some(row) = rows.next()? else {
            return Ok(None);
        };
        Ok(Some(Self {
            number: row.get(0)?,
            at: text(row, 1).and_then(|at| at.parse().ok()),
            event: text(row, 2).and_then(|event| serde_json::from_str(event).ok()),
        }))
    }
}

fn text<'r>(row: &'r Row, column: usize) -> Option<&'r str> {
    row.get_ref(column).ok()?.as_str().ok()
}

impl History {
    pub fn is_sound(&self) -> bool {
        self.wrong.is_empty() && self.extra.is_none() && self.announcement.is_none()
    }

    pub fn into_state(self) -> Result<State> {
        let first_wrong = self.wrong.first().map(|(number, ..)| *number);
        match (first_wrong.or(self.extra), self.announcement) {
            (Some(number), _) => Err(StoreFailure::Event(number).into()),
            (None, Some((draw, _))) => Err(StoreFailure::Announcement(draw.0).into()),
            (None, None) => Ok(self.state),
        }
    }

    /// `stored` is the row of the log's next event.
    fn compare(&mut self, stored: Option<StoredEvent>, at: Timestamp, logged: Event) {
        let (stored_at, stored) = stored.map_or((None, None), |row| (row.at, row.event));
        match stored {
            Some(event) if stored_at == Some(at) && event.is_logged_as(&logged) => {
                self.state.apply(at, &event)
            }
            other => {
                self.displaced.extend(other);
                self.wrong.push((self.count, at, logged));
            }
        }
    }

    fn follow_spent_draws(&mut self, at: Timestamp, logged: &Event) {
        match logged {
            Event::Model(model::Event::DrawClosed {
                draw, spent: true, ..
            }) => self.spent_draws.push((*draw, at)),
            Event::Repaired(Repair::ClockSetBack { rewind, .. }) => {
                for (_, spent) in &mut self.spent_draws {
                    *spent = rewind.to.min(*spent);
                }
            }
            _ => {}
        }
    }

    fn add_extra(&mut self, stored: StoredEvent) {
        self.extra.get_or_insert(stored.number);
        self.displaced.extend(stored.event);
    }
}

impl Store {
    /// Every stored event, folded. It fails if one of them is not as the log has it.
    pub fn state(&self) -> Result<State> {
        self.history(|_, _, _| Ok(()))?.into_state()
    }

    /// `visit` is shown each line of the log, its entry, and the head after it.
    pub(crate) fn history(
        &self,
        mut visit: impl FnMut(&LogLine, &LogEntry<Record>, Head) -> Result<()>,
    ) -> Result<History> {
        let is_one_moment = !self.connection.is_autocommit();
        let _snapshot = (!is_one_moment)
            .then(|| self.connection.unchecked_transaction())
            .transpose()?;
        let query = "SELECT seq, at, event FROM events ORDER BY seq";
        let mut statement = self.connection.prepare(query)?;
        let mut rows = statement.query([])?;
        let mut next = StoredEvent::next(&mut rows)?;
        let mut history = History::default();
        let mut announced = None;
        self.read_chain(|line, entry, head| {
            visit(line, entry, head)?;
            announced = announcement_of(&entry.record).or(announced.take());
            for (at, logged) in entry.record.events(entry.at) {
                history.count += 1;
                let number = history.count;
                let mut stored = None;
                while let Some(row) = next.take_if(|row| row.number <= number) {
                    next = StoredEvent::next(&mut rows)?;
                    if row.number == number {
                        stored = Some(row);
                    } else {
                        history.add_extra(row);
                    }
                }
                history.follow_spent_draws(at, &logged);
                history.compare(stored, at, logged);
            }
            Ok(())
        })?;
        while let Some(row) = next {
            history.add_extra(row);
            next = StoredEvent::next(&mut rows)?;
        }
        history.announcement = announced
            .filter(|(draw, logged)| self.announcement(*draw).ok().as_ref() != Some(logged));
        Ok(history)
    }

    /// Visits the log's entries, and fails at the first that does not follow the one before it.
    fn read_chain(
        &self,
        mut visit: impl FnMut(&LogLine, &LogEntry<Record>, Head) -> Result<()>,
    ) -> Result<()> {
        let query = "SELECT number, line FROM log WHERE number > 0 ORDER BY number";
        let mut statement = self.connection.prepare(query)?;
        let mut rows = statement.query([])?;
        let mut head = Head::default();
        while let Some(row) = rows.next()? {
            let number = head.length + 1;
            let parse = || {
                let line: LogLine = serde_json::from_str(text(row, 1)?).ok()?;
                let entry: LogEntry<Record> = serde_json::from_str(line.entry.get()).ok()?;
                let is_next = row.get(0) == Ok(number) && entry.number == number;
                (is_next && entry.previous == head.hash).then_some((line, entry))
            };
            let (line, entry) = parse().ok_or(StoreFailure::LogEntry(number))?;
            head = line.head(number);
            visit(&line, &entry, head)?;
        }
        Ok(())
    }

    /// The log of `history` must have been verified.
    pub(crate) fn repair_events(&mut self, history: History) -> Result<()> {
        let transaction = self.connection.transaction()?;
        // The log does not say which row of `rules` decided an event. A neighbour's is the best guess.
        let replace = "REPLACE INTO events (seq, at, event, rules) VALUES (?1, ?2, ?3, coalesce(
            (SELECT rules FROM events JOIN rules ON rules = id WHERE seq <= ?1 ORDER BY seq DESC LIMIT 1),
            (SELECT min(id) FROM rules)))";
        let mut rows = history.wrong.len();
        for (number, at, mut event) in history.wrong {
            for stored in &history.displaced {
                event.take_private_figures(stored);
            }
            let event = serde_json::to_string(&event)?;
            transaction.execute(replace, params![number, at.to_string(), event])?;
        }
        let delete = "DELETE FROM events WHERE seq NOT BETWEEN 1 AND ?";
        rows += transaction.execute(delete, [history.count])?;
        if let Some((draw, announcement)) = history.announcement {
            draws::insert_announcement(&transaction, draw, &announcement)?;
            rows += 1;
        }
        transaction.commit()?;
        tracing::warn!("the store was damaged; rows repaired from its signed log: {rows}");
        Ok(())
    }
}

fn announcement_of(record: &Record) -> Option<(DrawNumber, Announcement)> {
    let &Record::Draw {
        draw,
        pool,
        seed_block,
        ..
    } = record
    else {
        return None;
    };
    let pool_root = pool.0;
    Some((
        draw,
        Announcement {
            seed_block: seed_block.number(),
            pool_root,
        },
    ))
}
