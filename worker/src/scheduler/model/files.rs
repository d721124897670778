//! Gets a model's files and has them inspected. They are read again only if their identity has changed.

use std::collections::BTreeMap;

use reax_jobs::model::{ModelError, digest};
use reax_jobs::model_files::folder::Watched;
use reax_jobs::model_files::{FetchError, Role};
use reax_protocol::inspect::Inspection;
use reax_rules::ModelRef;
use reax_rules::model::admission::Listing;
use reax_store::notes::Inspected;
use reax_store::{Private, StoreError};

use crate::scheduler::context::Context;
use crate::scheduler::locks::Work;
use crate::scheduler::pinned::Purpose;

pub struct Files {
    pub dir: Watched,
    pub listing: Listing,
    pub inspection: Inspection,
}

/// A model whose files are the admitted ones.
#[derive(Clone)]
pub struct CheckedModel {
    pub dir: Watched,
    pub file_sha256: BTreeMap<String, String>,
    pub runner_version: String,
}

impl CheckedModel {
    pub fn of(dir: Watched, inspection: Inspection, admitted: &str) -> Result<Self, ModelError> {
        let facts = inspection
            .model
            .ok()
            .filter(|facts| digest(facts) == admitted);
        Ok(Self {
            dir,
            file_sha256: facts.ok_or(ModelError::Changed)?.file_sha256,
            runner_version: inspection.runner_version,
        })
    }
}

/// What this runner last found of the model.
pub fn last_inspected(
    context: &Context,
    model: &ModelRef,
) -> Result<Option<Inspected>, StoreError> {
    let noted = context.store().note::<Inspected>(&model.to_string())?;
    Ok(noted.filter(|noted| noted.runner == context.runner_identity()))
}

/// The model's folder and its inspection, if it is here and has not changed since.
pub fn at_hand(
    context: &Context,
    model: &ModelRef,
) -> Result<Option<(Watched, Inspected)>, StoreError> {
    let dir = context
        .models
        .locate(model)
        .and_then(|dir| Watched::new(dir).ok());
    let both = dir.zip(last_inspected(context, model)?);
    Ok(both.filter(|(dir, noted)| dir.identity() == noted.files))
}

/// Has the next [`inspect`] read the files, although their identity is the same.
pub fn forget_inspection(context: &Context, model: &ModelRef) -> Result<(), StoreError> {
    context.commit(Private::remove_note::<Inspected>(&model.to_string()))
}

/// The caller must hold the model's pin for as long as it uses the files.
pub async fn inspect(
    context: &Context,
    model: &ModelRef,
    role: Role,
    purpose: Purpose,
) -> Result<Result<Files, ModelError>, StoreError> {
    let _lock = context.locks.take(Work::Inspect(model.clone())).await;
    context.pins.follow(&context.state(), &context.config());
    let fetched = context
        .machine
        .fetch(model, role, context.pins.shared(purpose))
        .await;
    let watched =
        fetched.and_then(|fetched| Ok::<_, FetchError>((fetched.watch()?, fetched.listing)));
    let (dir, listing) = match watched {
        Ok(watched) => watched,
        Err(error) => return Ok(Err(error.into())),
    };
    let inspection = match last_inspected(context, model)? {
        Some(noted) if noted.files == dir.identity() => Ok(noted.inspection),
        _ => read_files(context, model, &dir).await?,
    };
    Ok(inspection.map(|inspection| Files {
        dir,
        listing,
        inspection,
    }))
}

/// Reads and hashes the files, and notes what a model that can run was found to be.
pub async fn read_files(
    context: &Context,
    model: &ModelRef,
    dir: &Watched,
) -> Result<Result<Inspection, ModelError>, StoreError> {
    let runner = context.runner_identity();
    let inspection = match context.machine.inspect(&dir.path).await {
        _ if !dir.is_unchanged() => return Ok(Err(ModelError::Changed)),
        Ok(inspection) => inspection,
        Err(error) => return Ok(Err(error.into())),
    };
    let noted = Inspected {
        files: dir.identity(),
        runner,
        at: context.clock.now(),
        inspection,
    };
    match noted.inspection.model {
        Ok(_) => context.commit(Private::set_note(&model.to_string(), &noted))?,
        Err(_) => forget_inspection(context, model)?,
    }
    Ok(Ok(noted.inspection))
}
