//! Running a draw: title holders, bases, parents and entries answer it.
//!
//! Every model is prepared before any answers, so that a model which cannot even start makes no
//! other one use up the items.

use std::collections::BTreeMap;

use reax_jobs::model_files::FetchError;
use reax_rules::model::{Assessment, DrawKind, DrawOutcome, Entry, EntryId, Group, RunResult};
use reax_rules::{Fault, ModelRef, Rules, State};
use sealed_pools::Answers;

use super::answer::{Ready, answer, prepare};
use super::blame::blame;
use crate::pools::PreparedDraw;
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

/// A title holder and a slot's entry get a second try on the same items.
const WITH_RETRY: usize = 2;
const ONCE: usize = 1;

/// An entry, and the models that it is compared with.
struct Contender<'a> {
    id: EntryId,
    model: Ready<'a>,
    base: Option<Ready<'a>>,
    parents: Vec<Ready<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Holder,
    Challenger,
    InSlot,
}

/// A draw while it runs. Only failures go into `outcome`; the rules work out the figures.
struct DrawRun<'a> {
    context: &'a mut Context,
    state: &'a State,
    draw: &'a PreparedDraw,
    prepared: BTreeMap<(&'a ModelRef, &'a str), Result<Ready<'a>, Fault>>,
    answers: BTreeMap<ModelRef, Answers>,
    outcome: DrawOutcome,
}

pub async fn run_draw(
    context: &mut Context,
    draw: &PreparedDraw,
    group: &Group,
    rules: &Rules,
) -> Result<DrawOutcome, Cause> {
    let state = context.journal.snapshot();
    let mut run = DrawRun {
        context,
        state: &state,
        draw,
        prepared: BTreeMap::new(),
        answers: BTreeMap::new(),
        outcome: DrawOutcome::default(),
    };
    run.all(group).await?;
    let DrawRun {
        answers,
        mut outcome,
        ..
    } = run;
    Assessment {
        state: &state.model,
        rules: rules.for_models(),
        group,
        draw: &draw.draw,
        answers: &answers,
    }
    .complete(&mut outcome);
    outcome.shown_to = context.store().shown_to(draw.number)?;
    outcome.pool_version = draw.pool_version.clone();
    Ok(outcome)
}

impl<'a> DrawRun<'a> {
    async fn all(&mut self, group: &Group) -> Result<(), Cause> {
        let is_round = matches!(group.kind, DrawKind::SlotRound { .. });
        let part = if is_round {
            Part::InSlot
        } else {
            Part::Challenger
        };
        let members = self.prepare_all(&group.members, part).await?;
        if members.is_empty() || (is_round && !self.outcome.run_results.is_empty()) {
            return Ok(());
        }
        let failures = self.outcome.run_results.len();
        let holders = self.prepare_all(&group.holders, Part::Holder).await?;
        if self.outcome.run_results.len() > failures {
            return Ok(());
        }
        // Holders go first: if one fails, no challenger has seen the items and they cost no use.
        for holder in &holders {
            if !self.run_contender(holder, WITH_RETRY).await? {
                return Ok(());
            }
        }
        for member in &members {
            self.run_contender(member, if is_round { WITH_RETRY } else { ONCE })
                .await?;
        }
        Ok(())
    }

    /// Those of `ids` that are still active and ready.
    async fn prepare_all(
        &mut self,
        ids: &[EntryId],
        part: Part,
    ) -> Result<Vec<Contender<'a>>, Cause> {
        let mut ready = Vec::new();
        for entry in self.state.model.active(ids) {
            match self.prepare_contender(entry, part).await? {
                Ok(contender) => ready.push(contender),
                Err(failure) => {
                    self.outcome.run_results.insert(entry.id, failure);
                }
            }
        }
        Ok(ready)
    }

    async fn prepare_contender(
        &mut self,
        entry: &'a Entry,
        part: Part,
    ) -> Result<Result<Contender<'a>, RunResult>, Cause> {
        let Some(package) = &entry.package else {
            return Ok(Err(RunResult::Failed(Fault::Host)));
        };
        let own = &entry.commitment.model;
        if part == Part::Challenger && self.context.host.models.is_closed(own).await {
            let fault = blame(self.context, own, FetchError::Unreachable.into()).await?;
            return Ok(Err(RunResult::Failed(fault)));
        }
        let model = match self.prepare(own, &package.digest).await? {
            Ok(model) => model,
            Err(fault) => return Ok(Err(RunResult::Failed(fault))),
        };
        let mut contender = Contender {
            id: entry.id,
            model,
            base: None,
            parents: Vec::new(),
        };
        if part == Part::Challenger {
            match self.prepare(&package.base, &package.base_digest).await? {
                Ok(base) => contender.base = Some(base),
                Err(fault) => return Ok(Err(RunResult::BaseFailed(fault))),
            }
        }
        // In a slot, a parent is a bar only if it is a member, and then it answers anyway.
        let parents = self.state.model.parents(entry);
        for parent in parents.filter(|_| part == Part::Challenger) {
            let Some(package) = &parent.package else {
                continue;
            };
            match self
                .prepare(&parent.commitment.model, &package.digest)
                .await?
            {
                Ok(parent) => contender.parents.push(parent),
                Err(Fault::Host) => return Ok(Err(RunResult::Failed(Fault::Host))),
                // A parent that its miner has deleted or broken holds no draw up. The rules flag its child.
                Err(Fault::Miner | Fault::Unknown) => {}
            }
        }
        Ok(Ok(contender))
    }

    async fn prepare(
        &mut self,
        model: &'a ModelRef,
        digest: &'a str,
    ) -> Result<Result<Ready<'a>, Fault>, Cause> {
        if let Some(prepared) = self.prepared.get(&(model, digest)) {
            return Ok(prepared.clone());
        }
        let prepared = prepare(self.context, self.draw, model, digest).await?;
        self.prepared.insert((model, digest), prepared.clone());
        Ok(prepared)
    }

    /// Whether it answered.
    async fn run_contender(
        &mut self,
        contender: &Contender<'a>,
        tries: usize,
    ) -> Result<bool, Cause> {
        let Some(failure) = self.first_failure(contender, tries).await? else {
            return Ok(true);
        };
        self.outcome.run_results.insert(contender.id, failure);
        Ok(false)
    }

    /// Its own model goes last, so that it sees no item in vain.
    async fn first_failure(
        &mut self,
        contender: &Contender<'a>,
        tries: usize,
    ) -> Result<Option<RunResult>, Cause> {
        if let Some(base) = &contender.base
            && let Some(fault) = self.answer(base, ONCE).await?
        {
            return Ok(Some(RunResult::BaseFailed(fault)));
        }
        for parent in &contender.parents {
            if self.answer(parent, WITH_RETRY).await? == Some(Fault::Host) {
                return Ok(Some(RunResult::Failed(Fault::Host)));
            }
        }
        Ok(self
            .answer(&contender.model, tries)
            .await?
            .map(RunResult::Failed))
    }

    /// Keeps the answers, or gives the fault.
    async fn answer(&mut self, ready: &Ready<'a>, tries: usize) -> Result<Option<Fault>, Cause> {
        let answered = answer(self.context, self.draw, ready, tries).await?;
        Ok(answered
            .map(|answers| self.answers.insert(ready.model.clone(), answers))
            .err())
    }
}
