//! Keeps the validators' files current, in their folder and for the API, whatever the cycle is doing.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ed25519_dalek::{SigningKey, VerifyingKey};
use jiff::Timestamp;
use reax_api::ServedFiles;
use reax_common::clock::Clock;
use reax_common::files;
use reax_rules::{Neuron, Rules, State};
use reax_store::{Head, Signer};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::drafts::{Drafts, drafts_for, spare_upstreams, with_time};
use super::own_files::{own_files, with_author};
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
    /// The worker's first key, which stays its name in the files.
    author: VerifyingKey,
    clock: Clock,
    /// Of both tracks, from the state at the stamp's head of the log.
    drafts: Drafts,
    /// What else the drafts were made from.
    rules: Rules,
    neurons: Vec<Neuron>,
    own_files: Vec<&'static str>,
    approvals: ServedApprovals,
    stamp: Stamp,
    served: watch::Sender<ServedFiles>,
    is_failing: bool,
}

impl StateFiles {
    pub fn start(
        signer: Signer,
        state: &State,
        config: &Config,
        clock: &Clock,
        log: Head,
    ) -> io::Result<Self> {
        let (sender, served) = watch::channel(BTreeMap::new());
        let rules = config.rulebook.at(clock.now());
        let author = *signer.keyring().first();
        let mut inner = Inner {
            settings: config.remote.clone(),
            drafts: with_author(drafts_for(state, rules, &[]), &author),
            rules: rules.clone(),
            neurons: Vec::new(),
            own_files: own_files(state, config, &author),
            key: signer.key,
            author,
            clock: clock.clone(),
            approvals: ServedApprovals::new(config),
            stamp: Stamp { saved_at: 0, log },
            served: sender,
            is_failing: false,
        };
        inner
            .own_files
            .iter()
            .try_for_each(|name| spare_upstreams(&config.remote.dir.join(name)))?;
        inner.approvals.follow(state, rules);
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

    /// `log` is the head at which the state is.
    pub fn update(
        &self,
        state: &State,
        config: &Config,
        neurons: &[Neuron],
        now: Timestamp,
        log: Head,
    ) {
        let rules = config.rulebook.at(now);
        let mut inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner);
        let author = inner.author;
        let own_files = own_files(state, config, &author);
        let mut has_changed = inner.stamp.log != log || inner.own_files != own_files;
        if inner.stamp.log != log || inner.rules != *rules || inner.neurons != neurons {
            let drafts = with_author(drafts_for(state, rules, neurons), &author);
            has_changed |= inner.drafts != drafts;
            inner.drafts = drafts;
            inner.rules = rules.clone();
            inner.neurons = neurons.to_vec();
            inner.stamp.log = log;
        }
        inner.own_files = own_files;
        let age_s = inner.clock.unskipped().as_second() - inner.stamp.saved_at;
        if inner.approvals.follow(state, rules)
            || has_changed
            || age_s < -MAX_AHEAD_S
            || age_s > inner.settings.heartbeat_s.get().into()
            || inner.is_failing
        {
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
        let own = || {
            self.drafts
                .iter()
                .filter(|(name, _)| self.own_files.contains(*name))
        };
        let states = own().map(|(&name, draft)| (name, with_time(draft, self.stamp.saved_at)));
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
        own().map(|(name, _)| name).try_for_each(write)
    }
}
