//! Takes the fingerprints that the copy checks compare.

use reax_common::text::error_chain;
use reax_jobs::model::{ModelError, digest, runner};
use reax_jobs::model_files::folder::Watched;
use reax_rules::model::ProbeKey;
use reax_rules::{Fault, ModelRef};
use reax_store::{Private, StoreError, TakenFingerprint};

use crate::scheduler::context::Context;

/// Stores the model's fingerprint, unless the files with this digest have one.
#[tracing::instrument(name = "run", skip_all, fields(%model))]
pub async fn take_fingerprint(
    context: &mut Context,
    model: &ModelRef,
    digest: &str,
    dir: &Watched,
) -> Result<Result<(), ModelError>, StoreError> {
    if context.store().fingerprinted(model)?.as_deref() == Some(digest) {
        return Ok(Ok(()));
    }
    let key = &ProbeKey::of_secret(&context.secret);
    Ok(
        match runner::fingerprint(&context.host.sandbox, &dir.path, key).await {
            _ if !dir.is_unchanged() => Err(ModelError::Changed),
            Ok(ref fingerprint) => {
                let taken = TakenFingerprint {
                    key,
                    model,
                    digest,
                    fingerprint,
                };
                Ok(context.journal.commit(Private::Fingerprint(taken))?)
            }
            Err(error) => Err(error.into()),
        },
    )
}

/// Without one of them, honest fine-tunes of it could be taken for copies of one another.
pub async fn take_known_bases(context: &mut Context) -> Result<Result<(), Fault>, StoreError> {
    for base in &context.config.models.known_bases.clone() {
        if context.store().fingerprinted(base)?.is_some() {
            continue;
        }
        let inspected = context.host.inspect(base, &context.pinned()).await;
        let problem = match inspected {
            Ok((dir, inspection)) => match inspection.model {
                Ok(facts) => match take_fingerprint(context, base, &digest(&facts), &dir).await? {
                    Ok(()) => continue,
                    Err(error) => error_chain(&error),
                },
                Err(reasons) => reasons.join("; "),
            },
            Err(error) => error_chain(&error),
        };
        tracing::warn!("no entry is admitted while {base} of models.known_bases fails: {problem}");
        return Ok(Err(Fault::Host));
    }
    Ok(Ok(()))
}
