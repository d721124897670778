//! Whether a repo holds the weight files of a default base, judged from the Hub's listings alone.

use std::collections::BTreeSet;

use reax_jobs::model_files::{DefaultBase, FetchError, Hub};
use reax_rules::ModelRef;
use reax_rules::model::admission::{Finding, NotAModel, WEIGHTS_SUFFIX};
use reax_rules::model::copies::{Sameness, Upload};

/// A base that the Hub does not list is left out.
pub async fn uploaded_base(hub: &Hub, model: &ModelRef) -> Result<Option<Finding>, FetchError> {
    let own = weight_files(hub, model).await?;
    for base in DefaultBase::ALL {
        match files_of_base(hub, &base).await {
            Ok((base, files)) if files == own => {
                let upload = Upload {
                    base,
                    sameness: Sameness::Tensors,
                };
                return Ok(Some(Finding {
                    problem: upload.problem(),
                    ..Finding::not_a_model(NotAModel::SameAsBase)
                }));
            }
            Ok(_) => {}
            Err(error) => tracing::debug!("cannot list {base}: {error}"),
        }
    }
    Ok(None)
}

async fn files_of_base(
    hub: &Hub,
    base: &DefaultBase,
) -> Result<(ModelRef, BTreeSet<String>), FetchError> {
    let model = match base.pinned() {
        Some(model) => model,
        None => hub.resolve(&base.repo(), "main").await?,
    };
    let files = weight_files(hub, &model).await?;
    Ok((model, files))
}

/// Their git ids, which do not depend on their names.
async fn weight_files(hub: &Hub, model: &ModelRef) -> Result<BTreeSet<String>, FetchError> {
    let files = hub.list(model).await?.into_iter();
    let weights = files.filter(|file| file.path.ends_with(WEIGHTS_SUFFIX));
    Ok(weights.map(|file| file.git_id).collect())
}
