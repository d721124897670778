//! What the owner's commands share: naming an entry, and getting an order to the worker.

use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use reax_rules::owner::{Act, Order, Subject};
use reax_rules::{Stage, State};

use crate::api::{log_line, name};
use crate::cli::{ConfigArg, home_exit, print};
use crate::common::text::sanitize;
use crate::config::Config;
use crate::config::paths::{self, PathsError};
use crate::exit;
use crate::scheduler::Ledger;
use crate::store::{Store, Trail};

pub const ENTRY_HELP: &str =
    "A UID, for its newest entry; or OWNER/NAME@REVISION or a digest, of which 12 digits will do";
const MIN_DIGITS: usize = 12;
const WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

/// A worker's folder, whether or not the worker is running.
pub struct OwnerContext {
    pub config: Config,
    pub store: Store,
    /// As it will be once the orders that still wait are carried out.
    pub state: State,
    pub now: Timestamp,
}

impl OwnerContext {
    pub fn open(config: &ConfigArg) -> anyhow::Result<Self> {
        let (config, now) = (config.load()?, Timestamp::now());
        let store = Store::open(&config.store_path())?;
        let (state, waiting) = store.at_one_moment(|it| Ok((it.state()?, it.waiting_orders()?)))?;
        let mut desk = Self {
            state,
            config,
            store,
            now,
        };
        waiting
            .iter()
            .for_each(|(_, order)| drop(desk.foresee(order)));
        Ok(desk)
    }

    pub fn find(&self, text: &str) -> anyhow::Result<Subject> {
        let models = self
            .state
            .entries
            .values()
            .map(|it| (it.commitment.block, Subject::Model(it.id)));
        let engines = self
            .state
            .engine
            .entries
            .values()
            .map(|it| (it.commitment.block, Subject::Engine(it.id)));
        let (place, digits) = text.rsplit_once('@').unwrap_or(("", text));
        let (digits, uid) = (
            digits.trim_start_matches("sha256:"),
            text.parse::<u16>().ok(),
        );
        let is_named = |(_, subject): &(u64, Subject)| {
            let (own_uid, submission) = name(&self.state, *subject);
            let (own_place, own) = submission.split_once('@').unwrap_or_default();
            uid.map_or_else(
                || {
                    digits.len() >= MIN_DIGITS
                        && own.trim_start_matches("sha256:").starts_with(digits)
                        && (place.is_empty() || place.eq_ignore_ascii_case(own_place))
                },
                |uid| uid == own_uid,
            )
        };
        let mut found: Vec<_> = models.chain(engines).filter(is_named).collect();
        found.sort();
        // Anyone can commit another's model or image. One that is out is not what the owner means.
        if found.iter().any(|it| !self.is_out(it.1)) && uid.is_none() {
            found.retain(|it| !self.is_out(it.1));
        }
        let mut uids: Vec<_> = found.iter().map(|it| name(&self.state, it.1).0).collect();
        uids.dedup();
        match (found.last(), &uids[..]) {
            (Some(&(_, subject)), [_]) => Ok(subject),
            (None, _) => bail!("no entry is {text:?}. {ENTRY_HELP}"),
            _ => bail!("{text:?} names entries of several UIDs, {uids:?}; give one of those"),
        }
    }

    /// For a word in an entry's favour: its miner may have committed another since the owner looked.
    pub fn find_exactly(&self, text: &str) -> anyhow::Result<Subject> {
        let models = self.state.entries.values().map(|it| it.commitment.uid);
        let uids = models.chain(
            self.state
                .engine
                .entries
                .values()
                .map(|it| it.commitment.uid),
        );
        if uids.filter(|uid| text.parse() == Ok(*uid)).count() > 1 {
            bail!(
                "UID {text} has had several entries; name the revision or digest that you reviewed"
            );
        }
        self.find(text)
    }

    fn is_out(&self, subject: Subject) -> bool {
        match subject {
            Subject::Model(id) => {
                matches!(
                    self.state.entries[&id].stage,
                    Stage::Rejected { .. } | Stage::Withdrawn
                )
            }
            Subject::Engine(id) => !self.state.engine.entries[&id].stage.is_in_play(),
        }
    }

    /// Applies it to this copy of the state, and gives its effects in words.
    fn foresee(&mut self, order: &Order) -> anyhow::Result<Vec<String>> {
        let (rules, block) = (
            self.config.rulebook.at(self.now),
            self.store.highest_block()?,
        );
        let events = order
            .events(&self.state, rules, self.now, block)
            .map_err(|why| exit::refused(anyhow!(why)))?;
        let mut effect = |event| {
            self.state.apply(self.now, event);
            log_line(&self.state, event).map(|line| sanitize(&line))
        };
        Ok(events.iter().filter_map(&mut effect).collect())
    }

    /// Prints its effects. Unless it is a dry run, the worker gets it; with none running, it is carried out here.
    pub fn order(&mut self, act: Act, reason: &str, is_dry_run: bool) -> anyhow::Result<()> {
        let order = Order {
            act,
            reason: sanitize(reason.trim()),
        };
        let effects = self.foresee(&order)?.join("\n  ");
        if is_dry_run {
            return print(format_args!("Would record:\n  {effects}"));
        }
        let lock = match paths::lock(&self.config) {
            Err(PathsError::Locked(_)) => None,
            lock => Some(lock.map_err(home_exit)?),
        };
        let key = paths::read_signing_key(&self.config).map_err(home_exit)?;
        let trail = lock
            .as_ref()
            .map(|_| Trail::open(&self.store, key))
            .transpose()?;
        let (id, end) = (
            self.store.place_order(&order).map_err(exit::host_fault)?,
            Instant::now() + WAIT,
        );
        if let Some(mut trail) = trail {
            let (secret, mut state) = (
                paths::read_secret(&self.config).map_err(home_exit)?,
                self.store.state()?,
            );
            let mut ledger = Ledger {
                config: &self.config,
                store: &mut self.store,
                state: &mut state,
                trail: &mut trail,
            };
            ledger
                .announce_rulebook(&secret, self.now)
                .map_err(exit::host_fault)?;
            // What is printed below would otherwise be logged too.
            let quiet = tracing::subscriber::NoSubscriber::new();
            tracing::subscriber::with_default(quiet, || ledger.take_in_orders(self.now))
                .map_err(exit::host_fault)?;
        }
        loop {
            match self.store.order_result(id)? {
                Some(Ok(())) => return print(format_args!("Recorded:\n  {effects}")),
                Some(Err(why)) => return Err(exit::refused(anyhow!(why))),
                None if lock.is_none() && Instant::now() < end => std::thread::sleep(POLL),
                None => {
                    let when = "when its current task ends, before it crowns anyone";
                    return print(format_args!(
                        "Queued. The worker records this {when}:\n  {effects}"
                    ));
                }
            }
        }
    }
}
