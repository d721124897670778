//! Where commitments and models come from. Only what the config names is contacted.

use reax_jobs::model_files::{Hub, path_in};

use super::finding::{Finding, OrRemedy, failed, skipped, warning};
use super::folder;
use crate::chain::open_chain;
use crate::config::Config;

pub async fn chain(config: &Config) -> Finding {
    const REMEDY: &str = "name a node that is in sync in chain.endpoints, or fix the snapshot; see docs/owner/chain.md";
    let snapshot = open_chain(&config.chain)
        .snapshot()
        .await
        .or_remedy(REMEDY)?;
    snapshot
        .check(jiff::Timestamp::now(), &config.chain)
        .or_remedy(REMEDY)?;
    let block = snapshot.block;
    let uids = snapshot.commitments.len();
    let highest = folder::open(config)
        .ok()
        .and_then(|store| store.highest_block().ok())
        .unwrap_or(0);
    let detail = format!("block {block} has {uids} UIDs");
    if block < highest {
        Err(failed(
            format!("{detail}, but block {highest} was seen"),
            format!(
                "{REMEDY}; if that block was mistyped, run `reax-worker confirm block {block}`"
            ),
        ))
    } else if config.chain.endpoints.is_empty() {
        let remedy = "name a node in chain.endpoints, so that no draw's block is known beforehand";
        Err(warning(format!("{detail}, by a snapshot file"), remedy))
    } else {
        Ok(detail)
    }
}

pub async fn hub(config: &Config) -> Finding {
    const REMEDY: &str =
        "check the network and models.hub_endpoint; for a mirror, set models.hub_control";
    let models = &config.models;
    if !models.folder.is_dir() {
        let detail = format!(
            "{} is missing, which excuses every model that cannot be fetched",
            models.folder.display()
        );
        return Err(failed(
            detail,
            "put its models back, or make it as an empty folder",
        ));
    }
    models
        .hub
        .then_some(())
        .ok_or(skipped("models.hub is off"))?;
    let hub = Hub::with_settings(models).or_remedy(REMEDY)?.public_only();
    hub.check().await.or_remedy(REMEDY)?;
    for base in models
        .listed_bases()
        .iter()
        .filter(|base| !path_in(&models.folder, base).exists())
    {
        let remedy = format!("no entry is admitted without {base}; fix models.known_bases");
        hub.confirm(base).await.or_remedy(&remedy)?;
    }
    Ok(format!(
        "it answers, and the known bases can be had: {}",
        models.listed_bases().len()
    ))
}
