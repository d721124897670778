//! A committed image's admission apart from its measurement: for its review, and so that one pull
//! serves every model of a session.

use reax_common::text::error_chain;
use reax_rules::Blamed;
use reax_rules::engine::{Commitment, EngineRules, Track};

use super::image::{Candidate, FetchDepth, Images};
use super::job::HostSettings;
use super::launch::Workdir;
use crate::sandbox::{Sandbox, image};

/// `kept` is the image from an earlier call. It is given back if Docker still holds it.
pub async fn fetch(
    host: &HostSettings,
    rules: &EngineRules,
    track: &Track,
    commitment: &Commitment,
    depth: FetchDepth,
    kept: Option<Candidate>,
) -> Result<Candidate, Blamed> {
    let docker = image::connect()
        .await
        .map_err(|error| Blamed::host(error_chain(&error)))?;
    if let Some(kept) = kept
        && docker.inspect_image(&kept.id).await.is_ok()
    {
        return Ok(kept);
    }
    let unusable = |error| Blamed::host(format!("cannot use {}: {error}", host.workdir.display()));
    let workdir = Workdir::open(&host.workdir).await.map_err(unusable)?;
    let sandbox = Sandbox::open(&host.sandbox, &workdir.owner()).await;
    let sandbox = sandbox.map_err(|error| Blamed::host(error_chain(&error)))?;
    let images = Images {
        docker: &docker,
        sandbox: &sandbox,
        rules,
        track,
        pull: host.pull,
        workdir: workdir.path(),
    };
    images
        .admit_entry(
            &commitment.image,
            &commitment.hotkey,
            &host.snapshots,
            depth,
        )
        .await
}
