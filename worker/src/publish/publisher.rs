//! Keeps the API's view, its copy of the log and the validators' files up to date.

use std::sync::Arc;

use ed25519_dalek::{SigningKey, VerifyingKey};
use jiff::Timestamp;
use reax_api::{Activity, Feed, LogCopy, Meters, Published};
use reax_common::clock::Clock;
use reax_common::text::error_chain;
use reax_store::{Head, Journal, StoreError};
use tokio::sync::watch;

use super::state_files::StateFiles;
use super::view::{ChainReading, Situation, public_view};
use crate::config::Config;

#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot copy the public log for the API")]
    LogCopy(#[source] std::io::Error),
    #[error("cannot write the validators' files")]
    StateFiles(#[source] std::io::Error),
}

pub struct Publisher {
    pub chain: ChainReading,
    public_key: VerifyingKey,
    views: watch::Sender<Option<Arc<Published>>>,
    log_copy: LogCopy,
    state_files: StateFiles,
}

impl Publisher {
    pub fn start(
        key: SigningKey,
        journal: &Journal,
        config: &Config,
        clock: &Clock,
    ) -> Result<Self, PublishError> {
        let public_key = key.verifying_key();
        let state_files =
            StateFiles::start(key, journal.state(), config, clock, journal.kept_head()?);
        Ok(Self {
            chain: ChainReading::default(),
            public_key,
            views: watch::Sender::new(None),
            state_files: state_files.map_err(PublishError::StateFiles)?,
            log_copy: LogCopy::new(&config.dir).map_err(PublishError::LogCopy)?,
        })
    }

    /// All that the API is given.
    pub fn feed(&self, meters: Meters) -> Feed {
        Feed {
            meters,
            published: self.views.subscribe(),
            remote: self.state_files.served(),
        }
    }

    /// Brings only the approvals up to date.
    pub fn follow_holds(&self, journal: &Journal, config: &Config, now: Timestamp) {
        let rules = config.rulebook.at(now);
        self.state_files.follow_holds(journal.state(), rules);
    }

    /// A failure is only logged, and the next call tries again.
    pub fn publish(
        &mut self,
        journal: &Journal,
        config: &Config,
        now: Timestamp,
        activity: Activity,
    ) {
        if let Err(error) = journal.kept_head() {
            return tracing::error!("nothing is published: {error}");
        }
        let copied = self.copy_log(journal);
        let situation = Situation {
            activity,
            now,
            chain: &self.chain,
            public_key: self.public_key,
        };
        match public_view(journal.store(), journal.state(), config, &situation) {
            Ok(view) => {
                let published = Published::new(view, self.log_copy.clone());
                self.views.send_replace(Some(published.into()));
            }
            Err(error) => tracing::error!("cannot update the API's view: {}", error_chain(&error)),
        }
        // Last, so that no file names an entry of the log that is not served yet.
        match copied {
            Ok(head) => self.state_files.update(journal.state(), config, now, head),
            Err(error) => tracing::error!("{}", error_chain(&error)),
        }
    }

    fn copy_log(&mut self, journal: &Journal) -> Result<Head, PublishError> {
        journal.store().read_log(self.log_copy.length(), |line| {
            self.log_copy.push(line).map_err(PublishError::LogCopy)
        })?;
        Ok(journal.log()?.head())
    }
}
