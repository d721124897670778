//! What must hold on the engine track. It goes by the outcomes in the public log and by the fake's own
//! record, not by what the rules have made of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use jiff::{SignedDuration, Timestamp};
use reax_rules::audit::Record;
use reax_rules::engine::{self, EntryId, Event, Stage};
use reax_rules::owner::{Awaiting, Matter, Subject};
use reax_rules::{Fault, Outcome};
use reax_store::{LogEntry, StoreError};

use super::world::*;

const VACATE_AFTER: usize = 2;
/// An entry that has got nowhere for this long must be in `review`, or wait for one that is.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(24);

/// How often each thing that is checked came up, so that no check holds for want of a case.
pub type Cases = BTreeMap<&'static str, usize>;

#[derive(Default)]
pub struct Checks {
    pub blameless: Vec<u8>,
    pub cases: Cases,
    lines_read: usize,
    /// The entry of the open session, and whether it has had a run there.
    session: Option<(EntryId, bool)>,
    /// The sessions that each entry has failed or avoided since its last valid one.
    failed_in_a_row: BTreeMap<EntryId, usize>,
    /// When each entry was committed, or last got a step further.
    progress: BTreeMap<EntryId, Timestamp>,
    /// The images that Docker must have, unless the owner prunes them.
    titled_images: BTreeSet<reax_rules::Digest>,
}

impl Checks {
    /// For the end of a cycle. `awaiting` is what `review` lists.
    pub fn check(&mut self, world: &World, awaiting: &[Awaiting]) {
        let read = world.context().store().read_log(self.lines_read, |line| {
            self.follow(world, LogEntry::of_line(line)?);
            Ok::<_, StoreError>(())
        });
        read.unwrap();
        self.check_pay(world);
        self.check_review(world, awaiting);
        self.check_images(world);
    }

    pub fn forget_images(&mut self) {
        self.titled_images.clear();
    }

    fn count(&mut self, case: &'static str) {
        *self.cases.entry(case).or_default() += 1;
    }

    fn follow(&mut self, world: &World, LogEntry { at, record, .. }: LogEntry<Record>) {
        self.lines_read += 1;
        if let Record::Decision { outcome, .. } = &record
            && let Outcome::Engine(engine::Outcome::Measured(run, result)) = &**outcome
            && let Some((entry, has_run)) = &mut self.session
            && *entry == run.entry
        {
            *has_run = true;
            if result
                .as_ref()
                .is_err_and(|failure| failure.fault != Fault::Host)
            {
                *self.failed_in_a_row.entry(run.entry).or_default() += 1;
            }
        }
        for (_, event) in record.events(at) {
            if let reax_rules::Event::Engine(event) = event {
                self.follow_event(world, at, event);
            }
        }
    }

    fn follow_event(&mut self, world: &World, at: Timestamp, event: Event) {
        let state = world.state();
        let is_blameless = |id| {
            let uid = state.engine.entries[id].commitment.uid;
            self.blameless.contains(&(uid as u8))
        };
        match &event {
            Event::Failed { entry, .. }
            | Event::Refused { entry, .. }
            | Event::Invalid { entry, .. }
            | Event::Vacated { entry, .. } => {
                assert!(
                    !is_blameless(entry),
                    "a host fault has cost an entry: {event:?}"
                );
            }
            Event::HostFailed { entry, .. } if is_blameless(entry) => {
                self.count("host faults of a blameless entry");
            }
            Event::ParentBegun { .. } => self.count("runs of a parent"),
            _ => {}
        }
        match event {
            Event::SessionOpened { entry, .. } => self.session = Some((entry, false)),
            Event::SessionClosed { entry, measurement } => {
                let failed = self.failed_in_a_row.entry(entry).or_default();
                match measurement.score() {
                    Some(score) if score >= 1.03 => *failed = 0,
                    Some(_) => *failed += 1,
                    None => {}
                }
                self.progress.insert(entry, at);
                self.session = None;
            }
            Event::SessionDropped { entry }
            | Event::Failed { entry, .. }
            | Event::Left { entry, .. }
            | Event::Rejected { entry, .. } => {
                self.session.take_if(|(own, _)| *own == entry);
            }
            Event::Crowned { entry, slot, .. } => {
                let failed = self.failed_in_a_row.get(&entry).copied().unwrap_or(0);
                assert_eq!(failed, 0, "{entry:?} is crowned after a failed session");
                assert!(
                    self.session != Some((entry, true)),
                    "{entry:?} is crowned half measured"
                );
                self.count("crownings");
                if at > slot + minutes(1) {
                    self.count("crownings that had to wait");
                }
            }
            Event::Committed { entry, .. }
            | Event::Screened { entry, .. }
            | Event::Reviewed { entry }
            | Event::Released { entry }
            | Event::Reinstated { entry }
            | Event::Contending { entry } => drop(self.progress.insert(entry, at)),
            Event::Vacated { .. } => self.count("titles vacated"),
            _ => {}
        }
    }

    /// Validators pay a title or a place while the owner's file has its approval.
    fn check_pay(&mut self, world: &World) {
        let state = world.state();
        let config = world.context().config();
        let approvals = fs::read_to_string(&config.remote.approvals).unwrap_or_default();
        let placed = (state.engine.former_champions())
            .filter(|(reign, _)| state.engine.qualifies_for_place(reign));
        for (_, champion) in state.engine.champion().into_iter().chain(placed) {
            let is_paid = approvals.contains(champion.digest().as_str());
            if is_paid {
                self.count("cycles with a paid champion");
            }
            if self.failed_in_a_row.get(&champion.id) >= Some(&VACATE_AFTER) {
                assert!(!is_paid, "{:?} stays paid", champion.id);
                self.count("cycles with a suspended champion");
            }
        }
    }

    fn check_review(&mut self, world: &World, awaiting: &[Awaiting]) {
        let state = world.state();
        // An award says nothing of why an entry is stuck.
        let is_listed = |id| {
            let mut cases = awaiting.iter().filter(|case| case.matter != Matter::Award);
            cases.any(|case| case.subject == Subject::Engine(id))
        };
        for entry in state.engine.committed_entries() {
            let failed = self.failed_in_a_row.get(&entry.id).copied().unwrap_or(0);
            let is_stuck = match entry.stage {
                Stage::Queued | Stage::Contending { .. } => {
                    let family = entry.parents().into_iter().chain([entry.id]);
                    family.map(|id| self.progress[&id]).max() < Some(world.now() - LONGEST_SILENCE)
                }
                Stage::Confirmed { slot } => {
                    slot.max(self.progress[&entry.id]) < world.now() - LONGEST_SILENCE
                }
                Stage::Champion => failed >= VACATE_AFTER,
                _ => false,
            };
            if is_stuck || entry.is_held && entry.stage.is_active() {
                let mut family = entry.parents().into_iter().chain([entry.id]);
                assert!(family.any(is_listed), "`review` lacks {entry:#?}");
                self.count("cycles with an entry that waits for the owner");
            }
        }
    }

    fn check_images(&mut self, world: &World) {
        let state = world.state();
        let images = world.docker.images.borrow();
        let titled = (state.engine.committed_entries())
            .filter(|entry| entry.stage == Stage::Champion || entry.stage.is_challenging());
        let titled: BTreeSet<_> = titled.map(|entry| entry.digest().clone()).collect();
        assert!(
            (&titled & &self.titled_images).is_subset(&images),
            "an image was not kept"
        );
        self.titled_images = &titled & &*images;
    }
}
