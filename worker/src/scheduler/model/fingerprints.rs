//! Takes the fingerprints that the copy checks compare.

use reax_jobs::model::{ModelError, runner};
use reax_jobs::model_files::folder::Watched;
use reax_rules::ModelRef;
use reax_rules::model::ProbeKey;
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
