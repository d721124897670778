//! Running a draw: title holders, bases, parents and entries answer it, spread over the cards.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use reax_rules::model::{Assessment, DrawOutcome, EntryId, RunResult, Seal};
use reax_rules::{Fault, ModelRef, Rules};
use sealed_pools::Answers;

use super::answer::Sitting;
use super::cast::{Cast, Contender, Ready};
use crate::scheduler::blocked::Cause;

/// A title holder and a slot's entry get a second try on the same items.
const WITH_RETRY: usize = 2;
const ONCE: usize = 1;
/// Blocks. In those two minutes the roots are logged, and followers copy them.
const SAMPLE_LEAD: u64 = 10;

enum Step<'a> {
    Holder(&'a Contender),
    /// It comes early, so that no card idles while an entry waits for its base.
    Base(&'a Ready),
    Member(&'a Contender),
}

/// A draw while it runs.
struct DrawRun<'a> {
    sitting: &'a Sitting<'a>,
    cast: &'a Cast,
    answers: RefCell<BTreeMap<ModelRef, Answers>>,
    failures: RefCell<BTreeMap<EntryId, RunResult>>,
    /// Set once a bar has failed. No further model then sees the items.
    is_void: Cell<bool>,
}

pub async fn run_draw(
    sitting: &Sitting<'_>,
    cast: &Cast,
    rules: &Rules,
) -> Result<DrawOutcome, Cause> {
    let Sitting { context, draw, .. } = sitting;
    let bars = context.state().model.bars();
    let is_needed = |id: &EntryId| cast.is_slot_round() || bars.contains(id);
    let has_lost_members = cast.members.is_empty() && !cast.group.members.is_empty();
    let run = DrawRun {
        sitting,
        cast,
        answers: RefCell::default(),
        failures: cast.failures.clone().into(),
        is_void: (has_lost_members || cast.failures.keys().any(is_needed)).into(),
    };
    run.all().await?;
    let answers = run.answers.take();
    let sample_block = match answers.is_empty() {
        true => None,
        false => Some(context.chain.seed_block().await?.later_by(SAMPLE_LEAD)),
    };
    let mut outcome = DrawOutcome {
        run_results: run.failures.take(),
        shown_to: context.store().shown_to(draw.number)?,
        pool_version: draw.pool_version.clone(),
        ..DrawOutcome::default()
    };
    let state = context.state();
    let assessment = Assessment {
        state: &state.model,
        rules: rules.for_models(),
        group: &cast.group,
        draw: &draw.draw,
        answers: &answers,
    };
    assessment.complete(&mut outcome);
    outcome.seal = sample_block.map(|sample_block| Seal {
        roots: assessment.roots(),
        sample_block,
    });
    Ok(outcome)
}

impl DrawRun<'_> {
    /// Holders start first. One that has failed last time also ends first, so that its failures use
    /// up no more items.
    async fn all(&self) -> Result<(), Cause> {
        let Cast {
            holders, members, ..
        } = self.cast;
        let (failing, sound): (Vec<_>, _) = holders.iter().partition(|holder| holder.has_failed);
        self.spread(failing.into_iter().map(Step::Holder)).await?;
        let bases: BTreeMap<_, _> = (members.iter())
            .filter_map(|member| member.base.as_ref())
            .map(|base| (&base.model, base))
            .collect();
        let steps = (sound.into_iter().map(Step::Holder))
            .chain(bases.into_values().map(Step::Base))
            .chain(members.iter().map(Step::Member));
        self.spread(steps).await
    }

    /// It asks for no more cards than there are, so admissions get their turns in between.
    async fn spread(&self, steps: impl Iterator<Item = Step<'_>>) -> Result<(), Cause> {
        let cards = self
            .sitting
            .context
            .machine
            .cards
            .count(&self.sitting.cards);
        let runs = stream::iter(steps).map(|step| self.step(step));
        runs.buffer_unordered(cards.max(1)).try_collect().await
    }

    async fn step(&self, step: Step<'_>) -> Result<(), Cause> {
        if self.is_void.get() {
            return Ok(());
        }
        let tries = |has_retry| if has_retry { WITH_RETRY } else { ONCE };
        let (contender, failure) = match step {
            Step::Base(base) => return self.answer(base, ONCE).await.map(drop),
            Step::Holder(holder) => {
                let failure = self
                    .first_failure(holder, tries(!holder.is_set_aside))
                    .await?;
                if failure.is_some() && !holder.is_set_aside {
                    self.is_void.set(true);
                }
                (holder, failure)
            }
            Step::Member(member) => (
                member,
                self.first_failure(member, tries(self.cast.is_slot_round()))
                    .await?,
            ),
        };
        self.failures
            .borrow_mut()
            .extend(failure.map(|failure| (contender.id, failure)));
        Ok(())
    }

    /// Its own model goes last, so that it sees no item in vain.
    async fn first_failure(
        &self,
        contender: &Contender,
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
            .answer(&contender.own, tries)
            .await?
            .map(RunResult::Failed))
    }

    /// Keeps the answers, or gives the fault.
    async fn answer(&self, ready: &Ready, tries: usize) -> Result<Option<Fault>, Cause> {
        let answered = Box::pin(self.sitting.answer(ready, tries)).await?;
        let keep = |answers| {
            self.answers
                .borrow_mut()
                .insert(ready.model.clone(), answers)
        };
        Ok(answered.map(keep).err())
    }
}
