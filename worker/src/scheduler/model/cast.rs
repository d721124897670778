//! The models of a draw. All are made ready before it opens, so that a model which cannot even start
//! costs no draw and no items.

use std::collections::BTreeMap;

use reax_jobs::model_files::Role;
use reax_rules::model::{DrawKind, Entry, EntryId, Group, RunResult};
use reax_rules::{Fault, ModelRef, State};
use reax_store::StoreError;

use super::blame::blame;
use super::device_failure::{failed_draw, repeat_failed_draw};
use super::files::{CheckedModel, at_hand, inspect};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;
use crate::scheduler::pinned::Purpose;

/// A model that can answer the draw.
#[derive(Clone)]
pub struct Ready {
    pub model: ModelRef,
    pub admitted_digest: String,
    /// `None` if it has answered the open draw already.
    pub files: Option<CheckedModel>,
}

/// An entry, and the models that it is compared with.
pub struct Contender {
    pub id: EntryId,
    pub own: Ready,
    pub base: Option<Ready>,
    pub parents: Vec<Ready>,
    /// Whether its last try has failed.
    pub has_failed: bool,
    pub is_set_aside: bool,
}

/// Those of a group that are still active.
pub struct Cast {
    pub group: Group,
    pub holders: Vec<Contender>,
    pub members: Vec<Contender>,
    /// Those that are not ready.
    pub failures: BTreeMap<EntryId, RunResult>,
}

type Prepared = BTreeMap<ModelRef, Result<Ready, Fault>>;

/// In a slot nobody is a challenger: a parent is a bar only if it is a member, and then it answers anyway.
fn has_challengers(group: &Group) -> bool {
    !matches!(group.kind, DrawKind::SlotRound { .. })
}

impl Cast {
    /// Each model that the group needs, with its admitted digest.
    pub fn models(state: &State, group: &Group) -> BTreeMap<ModelRef, String> {
        let state = &state.model;
        let challengers = || {
            state
                .active(&group.members)
                .filter(|_| has_challengers(group))
        };
        let entries = (state
            .active(&group.holders)
            .chain(state.active(&group.members)))
        .chain(challengers().flat_map(|entry| state.parents(entry)));
        let own = entries.filter_map(|entry| {
            Some((
                entry.commitment.model.clone(),
                entry.package.as_ref()?.digest.clone(),
            ))
        });
        let packages = challengers().filter_map(|entry| entry.package.as_ref());
        let bases = packages.map(|package| (package.base.clone(), package.base_digest.clone()));
        bases.chain(own).collect()
    }

    /// It reads none of the model's files.
    pub fn find_ready(
        context: &Context,
        model: &ModelRef,
        digest: &str,
    ) -> Result<Option<Ready>, StoreError> {
        let ready = |files| Ready {
            model: model.clone(),
            admitted_digest: digest.into(),
            files,
        };
        if let Some(open) = &context.state().model.open_draw
            && context.store().provenance(open.number, model)?.is_some()
        {
            return Ok(Some(ready(None)));
        } else if failed_draw(context, model)?.is_some() {
            return Ok(None);
        }
        let checked = at_hand(context, model)?
            .and_then(|(dir, noted)| CheckedModel::of(dir, noted.inspection, digest).ok());
        Ok(checked.map(|checked| ready(Some(checked))))
    }

    /// `prepared` has each of [`Self::models`].
    pub fn new(state: &State, group: Group, prepared: &Prepared) -> Self {
        let mut failures = BTreeMap::new();
        let mut contenders = |ids: &[EntryId], are_challengers: bool| {
            let mut ready = Vec::new();
            for entry in state.model.active(ids) {
                match contender(state, entry, are_challengers, prepared) {
                    Ok(contender) => ready.push(contender),
                    Err(failure) => drop(failures.insert(entry.id, *failure)),
                }
            }
            ready
        };
        Self {
            holders: contenders(&group.holders, false),
            members: contenders(&group.members, has_challengers(&group)),
            group,
            failures,
        }
    }

    pub fn is_slot_round(&self) -> bool {
        !has_challengers(&self.group)
    }
}

fn contender(
    state: &State,
    entry: &Entry,
    is_challenger: bool,
    prepared: &Prepared,
) -> Result<Contender, Box<RunResult>> {
    let package = entry
        .package
        .as_ref()
        .ok_or(RunResult::Failed(Fault::Host))?;
    let mut contender = Contender {
        id: entry.id,
        own: prepared[&entry.commitment.model]
            .clone()
            .map_err(RunResult::Failed)?,
        base: None,
        parents: Vec::new(),
        has_failed: entry.wait.is_some(),
        is_set_aside: entry.is_set_aside,
    };
    if !is_challenger {
        return Ok(contender);
    }
    contender.base = Some(
        prepared[&package.base]
            .clone()
            .map_err(RunResult::BaseFailed)?,
    );
    for parent in state
        .model
        .parents(entry)
        .filter(|parent| parent.package.is_some())
    {
        match &prepared[&parent.commitment.model] {
            Ok(parent) => contender.parents.push(parent.clone()),
            Err(Fault::Host) => return Err(RunResult::Failed(Fault::Host).into()),
            // A parent that its miner has deleted or broken holds no draw up. The rules flag its child.
            Err(Fault::Miner | Fault::Unknown) => {}
        }
    }
    Ok(contender)
}

/// Finds every failure that can be found without showing the model a new item. `None` if it is ready.
#[tracing::instrument(skip_all, fields(%model))]
pub async fn prepare(
    context: &Context,
    model: &ModelRef,
    digest: &str,
) -> Result<Option<Fault>, Cause> {
    let _in_use = context.pins.hold(model);
    let files = inspect(context, model, Role::Other, Purpose::Draw).await?;
    match files.and_then(|files| CheckedModel::of(files.dir, files.inspection, digest)) {
        Ok(checked) => repeat_failed_draw(context, model, &checked.dir.path).await,
        Err(error) => Ok(Some(blame(context, model, error, None).await?)),
    }
}
