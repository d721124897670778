//! Starts an engine under the container contract, and owns it while it runs.

mod container;
mod contract;
mod log;
mod process;
mod quota;
mod running;
mod watchers;
mod workdir;

use std::collections::HashMap;

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::error::EngineError;
use log::Log;
use running::EngineHandle;
use watchers::{Failures, Watch};

pub use container::Containers;
pub use contract::Launch;
pub use running::Engine;
pub use workdir::{STAGING_PREFIX, Workdir};

pub enum Launcher {
    Docker(Containers),
    /// Plain processes, by image reference: for development only, since nothing confines them.
    Processes(HashMap<String, Vec<String>>),
}

impl Launcher {
    pub async fn start(
        &self,
        launch: &Launch<'_>,
        workdir: &Workdir,
    ) -> Result<Engine, EngineError> {
        let unusable = |error| EngineError::host("cannot use the work folder", error);
        let folder = workdir.run_folder(launch.hard_quota).map_err(unusable)?;
        let log = workdir
            .log_path(&launch.label)
            .and_then(Log::create)
            .map_err(unusable)?;
        let mut watchers = JoinSet::new();
        let failures = Failures(watch::Sender::new(None));
        let watch = Watch {
            watchers: &mut watchers,
            failures: &failures,
            log: &log,
        };
        let handle = match self {
            Self::Docker(containers) => {
                EngineHandle::Container(containers.start(launch, folder.path(), watch).await?)
            }
            Self::Processes(map) => {
                EngineHandle::Process(process::start(map, launch, folder.path(), watch)?)
            }
        };
        watchers.spawn(
            failures
                .clone()
                .note(workdir::overflow(folder.path().into())),
        );
        Ok(Engine {
            watchers,
            handle,
            folder,
            log,
            failures,
        })
    }

    /// Fails if what runs the engines no longer answers.
    pub async fn check(&self) -> Result<(), EngineError> {
        match self {
            Self::Docker(containers) => containers.ping().await,
            Self::Processes(_) => Ok(()),
        }
    }
}
