//! Keeps the validators' files current, in their folder and for the API, whatever the cycle is doing.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use reax_api::ServedFiles;
use reax_common::clock::Clock;
use reax_common::files;
use reax_rules::{Rules, State};
use reax_store::Head;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::drafts::{Drafts, drafts, spare_upstreams, with_time};
use super::own_files::own_drafts;
use super::served_approvals::ServedApprovals;
use super::stamp::{MAX_AHEAD_S, Signed, Stamp};
use crate::config::{APPROVALS_FILE, Config, RemoteSettings};

/// How long an approval of a held award can stay in the owner's file, if it is signed during a task.
const APPROVALS_POLL: Duration = Duration::from_secs(1);

pub struct StateFiles {
    inner: Arc<Mutex<Inner>>,
    served: watch::Receiver<ServedFiles>,
    _heartbeat: JoinSet<()>,
}

struct Inner {
    settings: RemoteSettings,
    key: SigningKey,
    clock: Clock,
    drafts: Drafts,
    approvals: ServedApprovals,
    stamp: Stamp,
    served: watch::Sender<ServedFiles>,
    is_failing: bool,
}

impl StateFiles {
    pub fn start(
        key: SigningKey,
        state: &State,
        config: &Config,
        clock: &Clock,
        log: Head,
    ) -> io::Result<Self> {
        let (sender, served) = watch::channel(BTreeMap::new());
        let now = clock.now();
        let mut inner = Inner {
            settings: config.remote.clone(),
            drafts: own_drafts(
                drafts(state, config, now),
                state,
                config,
                &key.verifying_key(),
            ),
            key,
            clock: clock.clone(),
            approvals: ServedApprovals::new(config),
            stamp: Stamp { saved_at: 0, log },
            served: sender,
            is_failing: false,
        };
        inner
            .drafts
            .keys()
            .try_for_each(|name| spare_upstreams(&config.remote.dir.join(name)))?;
        inner.approvals.follow(state, config.rulebook.at(now));
        inner.stamp_all()?;
        let inner = Arc::new(Mutex::new(inner));
        let mut heartbeat = JoinSet::new();
        let shared = inner.clone();
        let period = Duration::from_secs(config.remote.heartbeat_s.get().into());
        heartbeat.spawn(async move {
            let mut last_beat = Instant::now();
            loop {
                tokio::time::sleep(APPROVALS_POLL).await;
                let is_due = last_beat.elapsed() >= period;
                if is_due {
                    last_beat = Instant::now();
                }
                let shared = shared.clone();
                let tick = move || {
                    let mut inner = shared.lock().unwrap_or_else(PoisonError::into_inner);
                    if inner.approvals.poll() || is_due {
                        inner.beat();
                    }
                };
                drop(tokio::task::spawn_blocking(tick).await);
            }
        });
        Ok(Self {
            inner,
            served,
            _heartbeat: heartbeat,
        })
    }

    pub fn served(&self) -> watch::Receiver<ServedFiles> {
        self.served.clone()
    }

    pub fn follow_holds(&self, state: &State, rules: &Rules) {
        let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        if inner.approvals.follow(state, rules) {
            inner.beat();
        }
    }

    pub fn update(&self, state: &State, config: &Config, now: Timestamp, log: Head) {
        let drafts = drafts(state, config, now);
        let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        let drafts = own_drafts(drafts, state, config, &inner.key.verifying_key());
        let age_s = inner.clock.unskipped().as_second() - inner.stamp.saved_at;
        if inner.approvals.follow(state, config.rulebook.at(now))
            || age_s < -MAX_AHEAD_S
            || age_s > inner.settings.heartbeat_s.get().into()
            || inner.drafts != drafts
            || inner.stamp.log != log
            || inner.is_failing
        {
            inner.drafts = drafts;
            inner.stamp.log = log;
            inner.beat();
        }
    }
}

impl Inner {
    fn beat(&mut self) {
        let result = self.stamp_all();
        if let (Err(error), false) = (&result, self.is_failing) {
            tracing::error!(
                "cannot write the state files to {}: {error}",
                self.settings.dir.display()
            );
        }
        self.is_failing = result.is_err();
    }

    /// The time goes back only from so far ahead that no validator has taken a file with it.
    fn stamp_all(&mut self) -> io::Result<()> {
        let last = self.stamp.saved_at;
        let now = self.clock.unskipped().as_second();
        self.stamp.saved_at = if last > now + MAX_AHEAD_S {
            now
        } else {
            last.max(now)
        };
        let states = self
            .drafts
            .iter()
            .map(|(&name, draft)| (name, with_time(draft, self.stamp.saved_at)));
        let bodies = states.chain(
            self.approvals
                .text
                .clone()
                .map(|text| (APPROVALS_FILE, text)),
        );
        let signed: ServedFiles = bodies
            .map(|(name, body)| {
                (
                    name,
                    Signed::new(&self.key, name, body.into(), self.stamp).into(),
                )
            })
            .collect();
        self.served.send_replace(signed.clone());
        let write =
            |name: &&str| files::replace_public(&self.settings.dir.join(name), &signed[name].body);
        self.drafts.keys().try_for_each(write)
    }
}
