//! Takes again the fingerprints and the images' file lists that a backup lacks.

use std::collections::BTreeMap;

use anyhow::bail;
use reax_common::text::error_chain;
use reax_jobs::model::ModelError;
use reax_jobs::model_files::FetchError;
use reax_rules::{Fault, ModelRef};
use reax_store::Private;
use reax_store::notes::{LostFingerprint, Unlisted};

use super::losses::Losses;
use crate::scheduler::{Context, admit_image, retake_fingerprint};

pub async fn retake_fingerprints(context: &Context, losses: &mut Losses) -> anyhow::Result<()> {
    let state = context.state();
    let mut wanted = BTreeMap::<&ModelRef, Option<&str>>::new();
    for entry in state.model.entries.values() {
        let Some((package, fingerprint)) = entry.package.as_ref().zip(entry.fingerprint()) else {
            continue;
        };
        wanted.insert(&entry.commitment.model, Some(&package.digest));
        wanted.insert(&package.base, Some(&package.base_digest));
        wanted.entry(&fingerprint.nearest_base.model).or_default();
    }
    for (model, admitted) in wanted {
        if context.store().fingerprinted(model)?.is_some()
            || context.store().has_lost_fingerprint(model)?
        {
            continue;
        }
        tracing::info!("taking the fingerprint of {model} again");
        let Err(error) = retake_fingerprint(context, model, admitted).await? else {
            continue;
        };
        let what = format!("the fingerprint of {model}: {}", error_chain(&error));
        match error {
            ModelError::Changed
            | ModelError::Fetch(
                FetchError::Unreachable | FetchError::RevisionMissing | FetchError::Refused(_),
            ) => losses.add(what)?,
            // The failure may be temporary, so the fingerprint is not marked as lost.
            _ => bail!("{what}; run this again"),
        }
        context.commit(Private::set_note(&model.to_string(), &LostFingerprint))?;
    }
    Ok(())
}

pub async fn relist_images(context: &Context, losses: &mut Losses) -> anyhow::Result<()> {
    for entry in context.state().engine.entries.values() {
        let name = entry.id.0.to_string();
        if context.store().note::<Unlisted>(&name)?.is_none() {
            continue;
        }
        let image = &entry.commitment.image;
        match admit_image(context, context.clock.now(), entry.id).await? {
            Ok(_) => {}
            Err(why) if why.fault == Fault::Host => {
                bail!("the files of {image}: {why}; run this again")
            }
            Err(why) => losses.add(format!("the files of {image}: {why}"))?,
        }
        context.commit(Private::remove_note::<Unlisted>(&name))?;
    }
    Ok(())
}
