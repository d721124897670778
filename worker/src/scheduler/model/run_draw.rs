//! Playing a draw: title holders, bases, parents and entries answer it.
//!
//! Every model is prepared before any is served, so that a model which cannot even start makes no
//! other one use up the items.

use std::collections::BTreeMap;

use reax_rules::{
    Assessment, DrawKind, DrawOutcome, Entry, EntryId, Fault, Group, ModelRef, Rules, Serving,
};
use sealed_pools::Answers;

use super::answer::Ready;
use crate::jobs::model_files::FetchError;
use crate::pools::PreparedDraw;
use crate::scheduler::cycle::{Cause, Worker};

/// A title holder and a slot's entry get a second try on the same items.
const WITH_RETRY: usize = 2;
const ONCE: usize = 1;

/// An entry, and the models that it is compared with.
struct Contender<'a> {
    id: EntryId,
    model: (&'a ModelRef, Ready<'a>),
    base: Option<(&'a ModelRef, Ready<'a>)>,
    parents: Vec<(&'a ModelRef, Ready<'a>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Holder,
    Challenger,
    InSlot,
}

/// A draw while it is played. Only failures go into `outcome`; the rules work out the figures.
struct Play<'a> {
    worker: &'a Worker,
    live: &'a PreparedDraw,
    prepared: BTreeMap<(&'a ModelRef, &'a str), Result<Ready<'a>, Fault>>,
    answers: BTreeMap<ModelRef, Answers>,
    outcome: DrawOutcome,
}

impl Worker {
    /// Waiting entries are downloaded meanwhile.
    pub async fn play(
        &self,
        live: &PreparedDraw,
        group: &Group,
        rules: &Rules,
    ) -> Result<DrawOutcome, Cause> {
        let (prepared, answers, outcome) = Default::default();
        let mut play = Play {
            worker: self,
            live,
            prepared,
            answers,
            outcome,
        };
        let prefetch = async {
            self.prefetch().await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            played = play.all(group) => played?,
            () = prefetch => {}
        }
        let Play {
            answers,
            mut outcome,
            ..
        } = play;
        Assessment {
            state: &self.state,
            rules,
            group,
            draw: &live.draw,
            answers: &answers,
        }
        .complete(&mut outcome);
        outcome.shown_to = self.store.shown_to(live.number)?;
        outcome.pool_version = live.pool_version.clone();
        Ok(outcome)
    }
}

impl<'a> Play<'a> {
    async fn all(&mut self, group: &Group) -> Result<(), Cause> {
        let is_round = matches!(group.kind, DrawKind::SlotRound { .. });
        let part = if is_round {
            Part::InSlot
        } else {
            Part::Challenger
        };
        let members = self.prepare_all(&group.members, part).await?;
        if members.is_empty() || (is_round && !self.outcome.servings.is_empty()) {
            return Ok(());
        }
        let failures = self.outcome.servings.len();
        let holders = self.prepare_all(&group.holders, Part::Holder).await?;
        if self.outcome.servings.len() > failures {
            return Ok(());
        }
        // Holders go first: if one fails, no challenger has seen the items and they cost no use.
        for holder in &holders {
            if !self.serve_contender(holder, WITH_RETRY).await? {
                return Ok(());
            }
        }
        for member in &members {
            self.serve_contender(member, if is_round { WITH_RETRY } else { ONCE })
                .await?;
        }
        Ok(())
    }

    /// Those of `ids` that are still in play and ready.
    async fn prepare_all(
        &mut self,
        ids: &[EntryId],
        part: Part,
    ) -> Result<Vec<Contender<'a>>, Cause> {
        let mut ready = Vec::new();
        for entry in self.worker.state.in_play(ids) {
            match self.prepare_contender(entry, part).await? {
                Ok(contender) => ready.push(contender),
                Err(failure) => drop(self.outcome.servings.insert(entry.id, failure)),
            }
        }
        Ok(ready)
    }

    async fn prepare_contender(
        &mut self,
        entry: &'a Entry,
        part: Part,
    ) -> Result<Result<Contender<'a>, Serving>, Cause> {
        let Some(package) = &entry.package else {
            return Ok(Err(Serving::Failed(Fault::Host)));
        };
        let own = &entry.commitment.model;
        if part == Part::Challenger && self.worker.models.is_closed(own).await {
            let fault = self
                .worker
                .blame(own, FetchError::Unreachable.into())
                .await?;
            return Ok(Err(Serving::Failed(fault)));
        }
        let model = match self.prepare(own, &package.digest).await? {
            Ok(model) => model,
            Err(fault) => return Ok(Err(Serving::Failed(fault))),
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
                Err(fault) => return Ok(Err(Serving::BaseFailed(fault))),
            }
        }
        for parent in self
            .worker
            .state
            .parents(entry)
            .filter(|_| part != Part::Holder)
        {
            let Some(package) = &parent.package else {
                continue;
            };
            match self
                .prepare(&parent.commitment.model, &package.digest)
                .await?
            {
                Ok(parent) => contender.parents.push(parent),
                Err(Fault::Host) => return Ok(Err(Serving::Failed(Fault::Host))),
                // A parent that its miner has deleted or broken holds no other entry up.
                Err(Fault::Miner | Fault::Unknown) => {}
            }
        }
        Ok(Ok(contender))
    }

    async fn prepare(
        &mut self,
        model: &'a ModelRef,
        digest: &'a str,
    ) -> Result<Result<(&'a ModelRef, Ready<'a>), Fault>, Cause> {
        let prepared = match self.prepared.remove(&(model, digest)) {
            Some(prepared) => prepared,
            None => self.worker.prepare(self.live, model, digest).await?,
        };
        self.prepared.insert((model, digest), prepared.clone());
        Ok(prepared.map(|ready| (model, ready)))
    }

    /// Whether it answered. Its own model goes last, so that it sees no item in vain.
    async fn serve_contender(&mut self, it: &Contender<'a>, tries: usize) -> Result<bool, Cause> {
        let failure = 'failure: {
            if let Some(base) = &it.base
                && let Some(fault) = self.serve(base, ONCE).await?
            {
                break 'failure Some(Serving::BaseFailed(fault));
            }
            for parent in &it.parents {
                if self.serve(parent, WITH_RETRY).await? == Some(Fault::Host) {
                    break 'failure Some(Serving::Failed(Fault::Host));
                }
            }
            self.serve(&it.model, tries).await?.map(Serving::Failed)
        };
        let has_answered = failure.is_none();
        self.outcome
            .servings
            .extend(failure.map(|failure| (it.id, failure)));
        Ok(has_answered)
    }

    /// Keeps the answers, or gives the fault.
    async fn serve(
        &mut self,
        (model, ready): &(&ModelRef, Ready<'a>),
        tries: usize,
    ) -> Result<Option<Fault>, Cause> {
        let served = self.worker.serve(self.live, ready, tries).await?;
        Ok(served
            .map(|answers| self.answers.insert((*model).clone(), answers))
            .err())
    }
}
