//! Folds an event into the state. It reads no rules.

use jiff::Timestamp;

use super::entry::{Entry, EntryId, Measurement, Outage, Part, Screened, Stage};
use super::event::Event;
use super::state::{Batch, End, Ending, Reign, Session, State, TrackSetup};

const MAX_RECEIPTS: usize = 100;

impl State {
    pub(crate) fn apply(&mut self, at: Timestamp, event: &Event) {
        match event.clone() {
            Event::SetupChanged(setup) => self.change_setup(setup, at),
            Event::SetupRehashed(hash) => self.rehash_setup(hash),
            Event::ChangeConfirmed(change) => self.confirmed_change = Some(change),
            Event::Committed {
                entry,
                commitment,
                made,
                seen_block,
            } => {
                self.by_hotkey
                    .entry(commitment.hotkey.clone())
                    .or_default()
                    .push(entry);
                self.by_coldkey
                    .entry(commitment.coldkey.clone())
                    .or_default()
                    .insert(entry);
                let new = Entry::new(entry, commitment, made);
                self.entries.insert(entry, Entry { seen_block, ..new });
                self.committed.insert(entry);
            }
            Event::Inherited { entry, is_owner } => {
                self.update(entry, |entry| {
                    entry.is_inherited = true;
                    entry.is_owner = is_owner;
                });
            }
            Event::LinesInherited { entry, lines } => {
                self.update(entry, |entry| entry.inherited_lines = lines)
            }
            Event::Recommitted {
                entry,
                uid,
                coldkey,
                image,
            } => {
                self.by_coldkey
                    .entry(coldkey.clone())
                    .or_default()
                    .insert(entry);
                self.update(entry, |entry| {
                    // Upstream's files have no coldkey. Any other entry keeps the one that made it.
                    if entry.is_inherited {
                        entry.commitment.coldkey = coldkey;
                    }
                    entry.commitment.uid = uid;
                    entry.commitment.image = image;
                    entry.uids.insert(uid);
                });
                self.committed.insert(entry);
            }
            Event::Left { entry, may_return } => self.leave(entry, may_return),
            Event::Rewritten { entry, block } => {
                self.update(entry, |entry| entry.written_block = block)
            }
            Event::Reinstated { entry } => self.reinstate(entry),
            Event::OverLimit { entry, reason, .. } => self.end(entry, Stage::OverLimit { reason }),
            Event::Screened { entry, facts } => self.screened(entry, facts, at),
            Event::Refused { entry, reason } | Event::Invalid { entry, reason, .. } => {
                self.end(entry, Stage::Invalid { reason });
            }
            Event::NotOwner { entry, reason } => self.end(entry, Stage::NotOwner { reason }),
            Event::CopiesChecked { entry, copies } => {
                self.update(entry, |entry| entry.copies = Some(copies))
            }
            Event::Reviewed { entry } => {
                self.update(entry, |entry| {
                    entry.is_reviewed = true;
                    entry.cleared = at;
                });
            }
            Event::Unrelated { entry, origins } => {
                self.update(entry, |entry| entry.unrelated.extend(origins));
            }
            Event::Rejected { entry, reason } => self.end(entry, Stage::Rejected { reason }),
            Event::Struck {
                entry,
                reason,
                pause,
            } => {
                let hotkey = self
                    .entries
                    .get(&entry)
                    .map(|entry| entry.commitment.hotkey.clone());
                self.pauses.extend(hotkey.zip(pause));
                self.end(entry, Stage::Copy { reason });
            }
            Event::Failed {
                entry,
                reason,
                retry_at,
            } => self.fail(entry, reason, retry_at, at),
            Event::Missed { entry } => self.update(entry, |entry| entry.miss_session(at)),
            Event::SetAside { entry } => self.update(entry, |entry| entry.is_set_aside = true),
            Event::Held { entry } => self.update(entry, |entry| {
                entry.is_held = true;
                entry.retry_at = None;
            }),
            Event::Released { entry } => self.update(entry, Entry::forget_failures),
            Event::HostFailed { entry, retry_at } => self.excuse(entry, retry_at, at),
            Event::BatchOpened {
                batch,
                daily,
                block_hash,
                members,
            } => {
                self.batches_opened = batch;
                self.last_daily = daily.or(self.last_daily);
                self.batch = Some(Batch::new(batch, daily.is_some(), at, block_hash, members));
            }
            Event::SeedNamed(block) => {
                if let Some(batch) = &mut self.batch {
                    batch.seed_block = Some(block);
                }
            }
            Event::Seeded(block_hash) => {
                if let Some(batch) = &mut self.batch {
                    batch.block_hash = Some(block_hash);
                }
            }
            Event::BatchClosed => self.close_batch(at),
            Event::SessionOpened { session, entry } => {
                self.sessions_opened = session;
                self.session = Some(Session::new(session, entry, at));
            }
            Event::PartMeasured(part) => self.end_run(at, |session| session.add(part)),
            Event::GateFailed { reason } => {
                self.end_run(at, |session| session.invalid = Some(reason))
            }
            Event::ParentBegun { parent } => {
                if let Some(session) = &mut self.session {
                    session.parent = Some((parent, Vec::new()));
                }
                if let Some(batch) = &mut self.batch {
                    batch.parent_runs += 1;
                }
            }
            Event::ParentEnded(run) => self.end_run(at, |session| {
                session.parent = None;
                session.parent_runs.push(run);
            }),
            Event::SessionClosed { entry, measurement } => self.close_session(entry, measurement),
            Event::SessionDropped { entry } => self.give_up_session(entry),
            Event::Contending { entry } => self.update(entry, |entry| {
                entry.stage = Stage::Contending {
                    sessions: entry.measurements.len(),
                };
                entry.passed_parents = entry.parents();
                entry.passed = entry
                    .passed
                    .or(entry.measurements.last().map(|latest| latest.at));
            }),
            Event::Confirmed { entry, slot } => self.enter(entry, Stage::Confirmed { slot }),
            Event::Dropped { entry, .. } => self.enter(entry, Stage::Measured),
            Event::Crowned {
                entry,
                score,
                slot,
                block,
            } => {
                self.end_reign(End {
                    how: Ending::Dethroned,
                    at,
                    block,
                });
                self.enter(entry, Stage::Champion);
                let last_session = self.sessions_opened;
                self.update(entry, |entry| entry.crowned_after = Some(last_session));
                self.reopened = None;
                let crowned = at;
                let crowned_block = block;
                self.reigns.push(Reign {
                    entry,
                    score,
                    slot,
                    crowned,
                    crowned_block,
                    end: None,
                });
            }
            Event::Vacated { block, .. } => {
                if let Some(reign) = self.reigns.last_mut() {
                    reign.end.get_or_insert(End {
                        how: Ending::Vacated,
                        at,
                        block,
                    });
                }
            }
            Event::SessionVoided { entry, session } => self.void(entry, session),
            Event::Requeued { entry } => {
                self.update(entry, |entry| {
                    entry.measurements = Vec::new();
                    entry.missed_sessions = 0;
                    entry.forget_failures();
                });
                self.restore(entry);
            }
            Event::StrikeLifted { entry, ends_pause } => {
                if let Some(entry) = self.entries.get(&entry).filter(|_| ends_pause) {
                    self.pauses.remove(&entry.commitment.hotkey);
                }
                self.restore(entry);
            }
            Event::SlotReopened => self.reopen(),
        }
    }

    fn void(&mut self, id: EntryId, session: u32) {
        self.update(id, |entry| {
            entry
                .measurements
                .retain(|measurement| measurement.session != session)
        });
        let rests_on_it = |entry: &Entry| {
            entry.stage.is_challenging()
                || matches!(entry.stage, Stage::Measured | Stage::Invalid { .. })
        };
        if self.entries.get(&id).is_some_and(rests_on_it) {
            self.restore(id);
        }
    }

    /// Puts an entry where its sessions leave it. The standings follow from there.
    fn restore(&mut self, id: EntryId) {
        let is_committed = self.committed.contains(&id);
        self.drop_session(id);
        self.update(id, |entry| {
            entry.stage = match (entry.measurements.is_empty(), is_committed) {
                (false, _) => Stage::Measured,
                (true, true) => Stage::Queued,
                (true, false) => Stage::Withdrawn,
            };
        });
    }

    fn reopen(&mut self) {
        let champion = self.champion().filter(|_| self.reopened.is_none());
        let undone = [
            champion.map(|champion| champion.1.id),
            self.confirmed().map(|confirmed| confirmed.0.id),
        ];
        for id in undone.into_iter().flatten() {
            self.restore(id);
        }
        if self.reopened.is_some() {
            return;
        }
        self.reopened = self.reigns.pop().map(|reign| reign.slot);
        let beaten = self
            .reigns
            .last()
            .filter(|reign| self.qualifies_for_place(reign));
        if let Some(entry) = beaten.map(|reign| reign.entry) {
            if let Some(reign) = self.reigns.last_mut() {
                reign.end = None;
            }
            self.enter(entry, Stage::Champion);
        }
    }

    fn change_setup(&mut self, setup: TrackSetup, at: Timestamp) {
        self.session = None;
        self.close_batch(at);
        self.keep_dropped_title();
        self.confirmed_change = None;
        self.reigns = Vec::new();
        self.reopened = None;
        for entry in self.entries.values_mut() {
            if entry.stage.is_active() || matches!(entry.stage, Stage::Invalid { .. }) {
                let stays = self.committed.contains(&entry.id);
                entry.stage = if stays {
                    Stage::Queued
                } else {
                    Stage::Withdrawn
                };
            }
            entry.screened = None;
            entry.copies = None;
            entry.passed = None;
            entry.measurements.clear();
            entry.missed_sessions = 0;
            entry.stage_before_end = entry.stage_before_end.take().and(Some(Stage::Queued));
            entry.inherited_lines.best_score = None;
            entry.inherited_lines.lowest_score = None;
        }
        self.setup = Some(setup);
    }

    fn rehash_setup(&mut self, hash: String) {
        let Some(setup) = &mut self.setup else {
            return;
        };
        let dropped = self.dropped_title.as_mut();
        if let Some(dropped) = dropped.filter(|dropped| dropped.setup_hash == setup.hash) {
            dropped.setup_hash.clone_from(&hash);
        }
        setup.hash = hash;
    }

    fn leave(&mut self, id: EntryId, may_return: bool) {
        self.committed.remove(&id);
        self.drop_session(id);
        self.update(id, |entry| {
            if entry.stage.is_open() || entry.stage == Stage::Champion {
                let before = std::mem::replace(&mut entry.stage, Stage::Withdrawn);
                entry.stage_before_end = may_return.then_some(before);
            }
        });
    }

    fn screened(&mut self, id: EntryId, facts: Screened, at: Timestamp) {
        self.update(id, |entry| {
            entry.screened = Some(facts);
            entry.is_owner = true;
            entry.cleared = at;
            entry.retry_at = None;
            entry.outage = None;
        });
        // A later entry that was screened first may hold this one's files.
        for (_, later) in self.entries.range_mut(id..) {
            if later.screened.is_some() {
                later.copies = None;
            }
        }
    }

    fn close_session(&mut self, id: EntryId, measurement: Measurement) {
        self.session = None;
        if let Some(batch) = &mut self.batch {
            batch.measured.push(id);
        }
        self.update(id, |entry| {
            if measurement.is_valid() {
                entry.missed_sessions = 0;
            }
            entry.measurements.push(measurement);
            entry.forget_failures();
            entry.retry_at = None;
            if entry.stage == Stage::Queued {
                entry.stage = Stage::Measured;
            }
        });
    }

    fn fail(&mut self, id: EntryId, reason: String, retry_at: Timestamp, at: Timestamp) {
        let newest = self.entries.keys().next_back().copied();
        let had_session = self.session_of(id).is_some();
        self.update(id, |entry| {
            entry.failures.push(reason);
            entry.behind = newest;
            entry.retry_at = Some(retry_at);
            if had_session {
                entry.miss_session(at);
            }
        });
        self.drop_session(id);
    }

    fn excuse(&mut self, id: EntryId, retry_at: Timestamp, at: Timestamp) {
        self.update(id, |entry| {
            entry.retry_at = Some(retry_at);
            let outage = entry.outage.get_or_insert(Outage {
                since: at,
                failures: 0,
                has_lost_parent_run: false,
            });
            outage.failures += 1;
        });
        if let Some(session) = self.session.as_mut().filter(|session| session.entry == id) {
            session.host_failures += 1;
        }
    }

    fn give_up_session(&mut self, id: EntryId) {
        let session = self.session_of(id);
        let was_parents = session.is_some_and(|session| session.parent.is_some());
        self.update(id, |entry| {
            if let Some(outage) = &mut entry.outage {
                outage.has_lost_parent_run |= was_parents;
            }
        });
        self.drop_session(id);
    }

    fn drop_session(&mut self, id: EntryId) {
        let dropped = self.session.take_if(|session| session.entry == id);
        if dropped.is_some()
            && let Some(batch) = &mut self.batch
        {
            batch.set_aside.push(id);
        }
    }

    fn close_batch(&mut self, at: Timestamp) {
        self.receipts.extend(self.batch.take().map(|batch| Batch {
            closed: Some(at),
            ..batch
        }));
        self.receipts
            .drain(..self.receipts.len().saturating_sub(MAX_RECEIPTS));
    }

    fn end_reign(&mut self, end: End) {
        let Some(reign) = self.reigns.last_mut().filter(|reign| reign.end.is_none()) else {
            return;
        };
        reign.end = Some(end);
        let beaten = reign.entry;
        self.enter(beaten, Stage::Measured);
    }

    fn end(&mut self, id: EntryId, stage: Stage) {
        self.drop_session(id);
        self.update(id, |entry| {
            let before = std::mem::replace(&mut entry.stage, stage);
            if before.is_active() {
                entry.stage_before_end = Some(before);
            }
        });
    }

    pub(super) fn enter(&mut self, id: EntryId, stage: Stage) {
        self.update(id, |entry| entry.stage = stage);
    }

    pub(super) fn update(&mut self, id: EntryId, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.get_mut(&id) {
            change(entry);
        }
    }

    fn end_run(&mut self, at: Timestamp, change: impl FnOnce(&mut Session)) {
        if let Some(session) = &mut self.session {
            session.last_run = at;
            session.host_failures = 0;
            change(session);
        }
    }
}

impl Entry {
    fn miss_session(&mut self, at: Timestamp) {
        self.missed_sessions += 1;
        self.last_missed = Some(at);
    }

    fn forget_failures(&mut self) {
        self.failures = Vec::new();
        self.is_held = false;
        self.is_set_aside = false;
        self.outage = None;
    }
}

impl Batch {
    fn new(
        number: u32,
        is_daily: bool,
        opened: Timestamp,
        block_hash: Option<String>,
        members: Vec<EntryId>,
    ) -> Self {
        let closed = None;
        let measured = Vec::new();
        let set_aside = Vec::new();
        let parent_runs = 0;
        Self {
            number,
            is_daily,
            opened,
            closed,
            seed_block: None,
            block_hash,
            members,
            measured,
            set_aside,
            parent_runs,
        }
    }
}

impl Session {
    fn new(number: u32, entry: EntryId, opened: Timestamp) -> Self {
        Self {
            number,
            entry,
            parts: Vec::new(),
            invalid: None,
            has_repeated: false,
            parent: None,
            parent_runs: Vec::new(),
            host_failures: 0,
            last_run: opened,
        }
    }

    fn add(&mut self, part: Part) {
        if let Some((_, parts)) = &mut self.parent {
            parts.push(part);
        } else if let Some(first) = self
            .parts
            .iter_mut()
            .find(|earlier| earlier.model == part.model)
        {
            first.ratios.0.extend(part.ratios.0);
            first.figures = part.figures;
            self.has_repeated = true;
        } else {
            self.parts.push(part);
        }
    }
}
