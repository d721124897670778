//! Checks all that a worker needs. The checks change none of its data, and can run while it does.

mod approvals;
mod cluster;
mod engines;
mod finding;
mod folder;
mod gpu;
mod machine;
mod memory;
mod rulebook;
mod sources;

use serde::Serialize;

use crate::config::Config;
use finding::{CheckProblem, Finding};

pub use finding::Status;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub remedy: Option<String>,
}

pub async fn examine(config: &Config) -> Vec<Check> {
    let findings = [
        ("keys", folder::keys(config)),
        ("store", folder::store(config)),
        ("docker", machine::docker(config).await),
        ("runtime", machine::runtime(config).await),
        ("gpu", gpu::card(config).await),
        ("sandbox", machine::sandbox(config).await),
        ("engine_gpu", gpu::under_engine_runtime(config).await),
        ("memory", memory::memory(config)),
        ("disk", machine::disk(config)),
        ("clock", machine::clock(config)),
    ];
    let (pool, runway) = folder::pool(config);
    let more = [
        ("pool", pool),
        ("runway", runway),
        ("approvals", approvals::approvals(config)),
        ("rulebook", rulebook::rulebook(config)),
        ("snapshots", engines::snapshots(config)),
        ("references", engines::references(config).await),
        ("pins", engines::pins(config)),
        ("holdout", engines::holdout(config)),
        ("chain", sources::chain(config).await),
        ("hub", sources::hub(config).await),
    ];
    let check = |(name, finding): (_, Finding)| match finding {
        Ok(detail) => Check {
            name,
            status: Status::Ok,
            detail,
            remedy: None,
        },
        Err(CheckProblem {
            status,
            detail,
            remedy,
        }) => Check {
            name,
            status,
            detail,
            remedy,
        },
    };
    let of_cluster = cluster::findings(config).await;
    findings
        .into_iter()
        .chain(of_cluster)
        .chain(more)
        .map(check)
        .collect()
}
