//! Checks of all that a worker needs. They change nothing of its own, and work beside one that runs.

mod engines;
mod folder;
mod gpu;
mod machine;
mod memory;
mod sources;

use serde::Serialize;

use crate::common::text::error_chain;
use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// The config has no need of it, or it cannot be looked at now.
    Skipped,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub remedy: Option<String>,
}

/// All that a check finds, other than that it is well.
struct CheckProblem {
    status: Status,
    detail: String,
    remedy: Option<String>,
}

/// What was found to be well.
type Finding = Result<String, CheckProblem>;

fn failed(detail: impl Into<String>, remedy: impl Into<String>) -> CheckProblem {
    CheckProblem {
        status: Status::Failed,
        detail: detail.into(),
        remedy: Some(remedy.into()),
    }
}

fn warning(detail: impl Into<String>, remedy: impl Into<String>) -> CheckProblem {
    CheckProblem {
        status: Status::Warning,
        ..failed(detail, remedy)
    }
}

fn skipped(detail: &str) -> CheckProblem {
    CheckProblem {
        status: Status::Skipped,
        detail: detail.into(),
        remedy: None,
    }
}

trait OrRemedy<T> {
    fn or_remedy(self, remedy: &str) -> Result<T, CheckProblem>;
}

impl<T, E: Into<anyhow::Error>> OrRemedy<T> for Result<T, E> {
    fn or_remedy(self, remedy: &str) -> Result<T, CheckProblem> {
        self.map_err(|error| failed(error_chain(&*error.into()), remedy))
    }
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
    findings.into_iter().chain(more).map(check).collect()
}
