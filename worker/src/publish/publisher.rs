//! Keeps the API's view, its copy of the log and the validators' files up to date.

use std::sync::Arc;

use ed25519_dalek::VerifyingKey;
use jiff::Timestamp;
use reax_api::{Activity, Changes, Feed, LogCopy, Meters, Published};
use reax_common::clock::Clock;
use reax_common::text::error_chain;
use reax_store::{Head, Journal, LogEntry, Signer, StoreError};
use tokio::sync::watch;

use super::state_files::StateFiles;
use super::view::{ChainReading, Situation, Views};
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
    views: Views,
    /// Since the last view.
    changes: Changes,
    published: watch::Sender<Option<Arc<Published>>>,
    log_copy: LogCopy,
    state_files: StateFiles,
}

impl Publisher {
    pub fn start(
        signer: Signer,
        journal: &Journal,
        config: &Config,
        clock: &Clock,
    ) -> Result<Self, PublishError> {
        let public_key = signer.key.verifying_key();
        let state_files =
            StateFiles::start(signer, journal.state(), config, clock, journal.kept_head()?);
        Ok(Self {
            chain: ChainReading::default(),
            public_key,
            views: Views::default(),
            changes: Changes::everything(),
            published: watch::Sender::new(None),
            state_files: state_files.map_err(PublishError::StateFiles)?,
            log_copy: LogCopy::new(&config.dir).map_err(PublishError::LogCopy)?,
        })
    }

    /// All that the API is given.
    pub fn feed(&self, meters: Meters) -> Feed {
        Feed {
            meters,
            published: self.published.subscribe(),
            remote: self.state_files.served(),
        }
    }

    pub fn latest(&self) -> Option<Arc<Published>> {
        self.published.borrow().clone()
    }

    /// Brings only the approvals up to date.
    pub fn follow_holds(&self, journal: &Journal, config: &Config, now: Timestamp) {
        let rules = config.rulebook.at(now);
        self.state_files.follow_holds(journal.state(), rules);
    }

    /// It costs little unless the log has grown. A failure is only logged, and the next call tries again.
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
        if copied.is_err() {
            self.changes = Changes::everything();
        }
        let situation = Situation {
            activity,
            now,
            chain: &self.chain,
            public_key: self.public_key,
        };
        let state = journal.state();
        match self
            .views
            .next(journal.store(), state, config, &situation, &self.changes)
        {
            Ok(view) => {
                self.changes = Changes::default();
                let published = Published::new(view, self.log_copy.clone());
                self.published.send_replace(Some(published.into()));
            }
            Err(error) => tracing::error!("cannot update the API's view: {}", error_chain(&error)),
        }
        // Last, so that no file names an entry of the log that is not served yet.
        match copied {
            Ok(head) => self
                .state_files
                .update(state, config, self.chain.neurons(), now, head),
            Err(error) => tracing::error!("{}", error_chain(&error)),
        }
    }

    /// The log has every event, so its new lines also say what has changed.
    fn copy_log(&mut self, journal: &Journal) -> Result<Head, PublishError> {
        journal.store().read_log(self.log_copy.length(), |line| {
            note_changes(&mut self.changes, line);
            self.log_copy.push(line).map_err(PublishError::LogCopy)
        })?;
        Ok(journal.log()?.head())
    }
}

fn note_changes(changes: &mut Changes, line: &str) {
    if changes.is_everything() {
        return;
    }
    let Ok(entry) = LogEntry::of_line(line) else {
        *changes = Changes::everything();
        return;
    };
    for (_, event) in entry.record.events(entry.at) {
        changes.note(&event);
    }
}
