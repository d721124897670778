//! Gives the next turn: to a draw, a crowning or an engine's timed run. One of them runs at a time.

use std::collections::BTreeMap;

use reax_rules::model::{self, DrawKind, Group, Unready};
use reax_rules::{Fault, Task};

use super::Dispatcher;
use crate::scheduler::blocked::Cause;
use crate::scheduler::model::{Cast, crown, open_draw, prepare, resume_draw};
use crate::scheduler::running::{Done, Job};

/// What has become of a task that is due.
enum Offer {
    /// It runs, or soon will.
    Taken,
    /// A later task may have the turn.
    Declined,
}

impl Dispatcher {
    pub(super) fn start_turn(&mut self, tasks: &[Task]) {
        if self.engines.is_timing() || self.running.jobs().any(|job| matches!(job, Job::Turn(_))) {
            return;
        }
        // They are let go only once those of the next draw are held.
        let _wanted = std::mem::take(&mut self.wanted);
        for task in tasks {
            let offer = match task {
                Task::Model(model::Task::Admit(_)) => Offer::Declined,
                Task::Model(task) => {
                    let offer = self.offer(task);
                    self.note_failure(task, offer)
                }
                Task::Engine(task)
                    if self.engines.is_timed(task) && self.start_on_engine_track(task) =>
                {
                    Offer::Taken
                }
                Task::Engine(_) => Offer::Declined,
            };
            if matches!(offer, Offer::Taken) {
                return;
            }
        }
        if self.examined.is_empty() && !tasks.iter().any(is_for_new_entries) {
            self.gathering_since = None;
        }
    }

    fn note_failure(&mut self, task: &model::Task, offer: Result<Offer, Cause>) -> Offer {
        offer.unwrap_or_else(|cause| {
            self.note::<()>(Job::Turn(task.clone()), Err(cause));
            Offer::Declined
        })
    }

    fn offer(&mut self, task: &model::Task) -> Result<Offer, Cause> {
        let job = Job::Turn(task.clone());
        if !self.can_run_models() || !self.may_start(&job) {
            return Ok(Offer::Declined);
        }
        let is_first_draw = is_for_new_entries(&Task::Model(task.clone()));
        if is_first_draw && self.is_gathering() {
            return Ok(Offer::Declined);
        } else if self.awaits_known_bases() {
            return Ok(Offer::Taken);
        }
        let Some(group) = self.group_of(task) else {
            self.start(job, async |context| crown(context, None).await);
            return Ok(Offer::Taken);
        };
        let Some(cast) = self.cast(group)? else {
            return Ok(Offer::Taken);
        };
        if is_first_draw && cast.failures.is_empty() {
            self.gathering_since = None;
        }
        let task = task.clone();
        self.start(job, async move |context| match task {
            model::Task::Resume => resume_draw(context, cast).await,
            _ if !cast.failures.is_empty() => {
                let unready = Unready {
                    group: cast.group,
                    failures: cast.failures,
                };
                Ok(context.commit_for_model(model::Outcome::Unready(unready))?)
            }
            model::Task::EndSlot => crown(context, Some(cast)).await,
            _ => open_draw(context, cast).await,
        });
        Ok(Offer::Taken)
    }

    /// Those who must run for the task. `None` if nobody must.
    fn group_of(&self, task: &model::Task) -> Option<Group> {
        let state = self.context.state();
        match task {
            model::Task::Draw(group) => Some(group.clone()),
            model::Task::Resume => Some(state.model.open_draw.as_ref()?.group.clone()),
            model::Task::EndSlot => state.model.unproven_winner(self.context.planned.get()?),
            model::Task::Admit(_) => None,
        }
    }

    /// `None` while models are being prepared. One that takes too long counts as failed by the host's
    /// fault, so that the others go on. Its preparation goes on too.
    fn cast(&mut self, group: Group) -> Result<Option<Cast>, Cause> {
        let context = self.context.clone();
        let mut prepared = BTreeMap::new();
        let mut is_waiting = false;
        for (model, digest) in Cast::models(&context.state(), &group) {
            self.wanted.push(context.pins.hold(&model));
            let job = Job::Prepare(model.clone());
            let found = if let Some(ready) = Cast::find_ready(&context, &model, &digest)? {
                Ok(ready)
            } else if let Some(fault) = self.unprepared.get(&model) {
                Err(*fault)
            } else {
                let own = model.clone();
                self.start(job.clone(), async move |context| {
                    let fault = prepare(context, &own, &digest).await?;
                    Ok(fault.map_or(Done::Nothing, |fault| Done::Unprepared(own, fault)))
                });
                // If it could not even start, the host has failed, and the next cycle tries again.
                is_waiting |= self
                    .running
                    .since(&job)
                    .is_none_or(|since| self.is_patient(since));
                Err(Fault::Host)
            };
            prepared.insert(model, found);
        }
        if is_waiting {
            return Ok(None);
        }
        self.unprepared
            .retain(|model, _| !prepared.contains_key(model));
        Ok(Some(Cast::new(&context.state(), group, &prepared)))
    }
}

fn is_for_new_entries(task: &Task) -> bool {
    let Task::Model(model::Task::Draw(group)) = task else {
        return false;
    };
    matches!(group.kind, DrawKind::Screening | DrawKind::First)
}
