//! The scheduler: what is due on both tracks, and whose turn on the GPU it is.

use jiff::Timestamp;

use crate::engine::title;
use crate::queue::BUDGET_WINDOW_S;
use crate::{DrawKind, EntryId, Group, Rulebook, Rules, Stage, State, after, before, queue, slot};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Play the draw that was open when the worker stopped. It is never drawn again.
    Resume,
    Draw(Group),
    EndSlot,
    Admit(EntryId),
    Engine(title::Task),
}

impl Rulebook {
    /// A slot is played under the rules in force one second before it.
    pub fn for_slot(&self, slot: Timestamp) -> &Rules {
        self.at(before(slot, 1))
    }

    /// The rules of a draw that opens at `opened`.
    pub fn for_draw(&self, kind: DrawKind, opened: Timestamp) -> &Rules {
        match kind {
            DrawKind::SlotRound { slot } => self.for_slot(slot),
            _ => self.at(opened),
        }
    }
}

/// Everything due at `now`, the most urgent first. Each outcome changes what else is due, so plan
/// again after each task.
///
/// Confirmations and slots come first. Otherwise the tracks take turns on the GPU: a draw, and then
/// one model of an engine's measurement.
pub fn plan(state: &State, rulebook: &Rulebook, now: Timestamp) -> Vec<Task> {
    let rules = rulebook.at(now);
    let (mut tasks, mut admissions, mut draws) = (Vec::new(), Vec::new(), Vec::new());
    if state.open_draw.is_some() {
        tasks.push(Task::Resume);
    } else if state.unfetched_holders().next().is_some() {
        let ready = state
            .unfetched_holders()
            .filter(|holder| holder.is_ready(now));
        tasks.extend(ready.map(|holder| Task::Admit(holder.id)));
    } else {
        let queue = queue::order(state, now);
        for group in queue::draws(state, &queue, rules, now) {
            let list = if group.kind == DrawKind::Confirmation {
                &mut tasks
            } else {
                &mut draws
            };
            list.push(Task::Draw(group));
        }
        tasks.extend(slot_task(state, rulebook, now));
        let unchecked = queue.iter().filter(|entry| entry.package.is_none());
        // Enough to fill a draw, so that a long line of downloads keeps neither track waiting.
        let admitted = queue
            .iter()
            .filter(|it| it.stage == Stage::Queued && it.package.is_some());
        let is_full = admitted.count() >= rules.queue.runs_per_hour;
        let list = if is_full { &mut draws } else { &mut admissions };
        list.extend(unchecked.map(|entry| Task::Admit(entry.id)));
    }

    let mut measurements = Vec::new();
    for task in title::due(&state.engine, rulebook, now) {
        match task.gpu_s() {
            None => tasks.push(Task::Engine(task)),
            Some(gpu_s) if runs_over_a_slot(state, rules, now, after(now, gpu_s)) => {}
            Some(_) => measurements.push(Task::Engine(task)),
        }
    }
    let generalist = [admissions, draws].concat();
    let turns = if state.is_engines_turn {
        [measurements, generalist]
    } else {
        [generalist, measurements]
    };
    tasks.extend(turns.into_iter().flatten());
    let inherited = state.lacking_fingerprints().filter(|it| it.is_ready(now));
    let next = inherited.max_by_key(|it| (it.stage == Stage::FormerChampion, it.id));
    tasks.extend(
        next.filter(|_| state.open_draw.is_none())
            .map(|entry| Task::Admit(entry.id)),
    );
    tasks
}

/// Whether the GPU is needed between `now` and `end` for a generalist slot, or for a confirmation
/// that would miss its slot if it had to wait.
fn runs_over_a_slot(state: &State, rules: &Rules, now: Timestamp, end: Timestamp) -> bool {
    let slot = rules.slot.next_after(now);
    slot::unheld(state).any(|entry| match entry.stage {
        Stage::Confirmed { slot } => now < slot && slot < end,
        Stage::PendingConfirm { due } if due < slot => {
            slot < end || (now < due && due < end && slot < after(due, rules.slot.overdue_lead_s))
        }
        _ => false,
    })
}

fn slot_task(state: &State, rulebook: &Rulebook, now: Timestamp) -> Option<Task> {
    let (slot, members) = slot::due(state, now)?;
    let rules = &rulebook.for_slot(slot).slot;
    if slot::is_held(state, slot, rules, now) || members.iter().any(|it| it.package.is_none()) {
        return None;
    }
    let rounds = state.rounds(slot);
    if !slot::needs_round(members.len(), rounds.len(), state.begun(slot), rules, now) {
        return Some(Task::EndSlot);
    }
    members.iter().all(|entry| entry.is_ready(now)).then(|| {
        Task::Draw(Group {
            kind: DrawKind::SlotRound { slot },
            members: members.iter().map(|entry| entry.id).collect(),
            holders: Vec::new(),
            disjoint_from: rounds.iter().map(|round| round.draw).collect(),
        })
    })
}

/// The next moment after `now` at which a retry, a confirmation, a slot or a batch falls due, or the
/// budget lets a waiting draw open.
pub fn next_due(state: &State, rulebook: &Rulebook, now: Timestamp) -> Option<Timestamp> {
    let rules = rulebook.at(now);
    let mut times = vec![title::next_due(&state.engine, rulebook, now)];
    let mut has_waiting_draw = false;
    for entry in state.entries.values() {
        times.extend(entry.wait.as_ref().map(|wait| Some(wait.until)));
        match entry.stage {
            Stage::Queued | Stage::CloseCall => has_waiting_draw |= entry.is_ready(now),
            Stage::PendingConfirm { due } if due <= now => has_waiting_draw = true,
            Stage::PendingConfirm { due } => times.push(Some(due)),
            Stage::Confirmed { slot } => {
                times.extend([slot, after(state.begun(slot), rules.slot.grace_s)].map(Some))
            }
            _ => {}
        }
    }
    if has_waiting_draw {
        times.extend(
            state
                .recent_runs
                .iter()
                .map(|(at, _)| Some(after(*at, BUDGET_WINDOW_S))),
        );
        times.extend(
            state
                .last_cycle
                .keys()
                .map(|&kind| queue::next_cycle(state, kind, rules)),
        );
    }
    times.into_iter().flatten().filter(|&time| time > now).min()
}
