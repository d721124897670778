//! What the owner's commands share: a worker's folder, and finding an entry by its name.

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use reax_api::{SHORT_DIGITS, identify_entry, log_line};
use reax_common::text::sanitize;
use reax_rules::approval::Approvals;
use reax_rules::model::Stage;
use reax_rules::owner::{Awaiting, Order, Subject};
use reax_rules::{Rules, State};
use reax_store::{Access, Journal, Store};

use super::rollback::require_current;
use crate::config::Config;
use crate::exit;
use crate::pools::Pools;
use crate::publish::counted_approvals;

pub const ENTRY_HELP: &str =
    "A UID, for its newest entry; or OWNER/NAME@REVISION or a digest, of which 12 digits will do";

/// A worker's folder, whether or not the worker is running.
pub struct OwnerContext {
    pub config: Config,
    /// It has no signing key, so it can write nothing public.
    pub journal: Journal,
    /// As it will be once the orders that still wait are carried out.
    pub state: State,
    pub now: Timestamp,
}

impl OwnerContext {
    pub fn open(config: Config) -> anyhow::Result<Self> {
        let journal = Journal::open(&config.store_path(), Access::Private)?;
        require_current(&config, journal.store())?;
        let (state, waiting) = journal
            .store()
            .at_one_moment(|store| Ok((store.state()?, store.waiting_orders()?)))?;
        let mut context = Self {
            config,
            journal,
            state,
            now: Timestamp::now(),
        };
        for (_, order) in &waiting {
            // The worker refuses an order that fails here.
            context.preview(order).ok();
        }
        Ok(context)
    }

    pub fn store(&self) -> &Store {
        self.journal.store()
    }

    pub fn pools(&self) -> Pools<'_> {
        Pools {
            config: &self.config,
            store: self.store(),
        }
    }

    pub fn rules(&self) -> &Rules {
        self.config.rulebook.at(self.now)
    }

    /// Those that are not revoked, also if they are held.
    pub fn approvals(&self) -> Approvals {
        counted_approvals(&self.config, &Vec::from_iter(self.state.revoked()))
    }

    pub fn awaiting(&self) -> Vec<Awaiting> {
        self.state
            .awaiting(&self.approvals(), self.rules(), self.now)
    }

    /// Applies an order to this copy of the state, and returns a message for each effect.
    pub fn preview(&mut self, order: &Order) -> anyhow::Result<Vec<String>> {
        let block = self.store().highest_block()?;
        let events = order
            .events(&self.state, self.rules(), self.now, block)
            .map_err(|why| exit::refused(anyhow!(why)))?;
        let mut effects = Vec::new();
        for event in &events {
            self.state.apply(self.now, event);
            effects.extend(log_line(&self.state, event).map(|line| sanitize(&line)));
        }
        Ok(effects)
    }

    pub fn find(&self, text: &str) -> anyhow::Result<Subject> {
        let models = self
            .state
            .model
            .entries
            .values()
            .map(|entry| (entry.commitment.block, Subject::Model(entry.id)));
        let engines = self
            .state
            .engine
            .entries
            .values()
            .map(|entry| (entry.commitment.block, Subject::Engine(entry.id)));
        let (place, digits) = text.rsplit_once('@').unwrap_or(("", text));
        let digits = digits.trim_start_matches("sha256:");
        let uid = text.parse::<u16>().ok();
        let is_named = |(_, subject): &(u64, Subject)| {
            let (own_uid, submission) = identify_entry(&self.state, *subject);
            let (own_place, own) = submission.split_once('@').unwrap_or_default();
            uid.map_or_else(
                || {
                    digits.len() >= SHORT_DIGITS
                        && own.trim_start_matches("sha256:").starts_with(digits)
                        && (place.is_empty() || place.eq_ignore_ascii_case(own_place))
                },
                |uid| uid == own_uid,
            )
        };
        let mut found: Vec<_> = models.chain(engines).filter(is_named).collect();
        found.sort();
        // A wrong row makes a newer entry, which is withdrawn when the right one is back.
        found.sort_by_key(|&(_, subject)| uid.is_some() && self.holds_title(subject));
        // Anyone can commit another's model or image. One that is out is not what the owner means.
        if found.iter().any(|&(_, subject)| !self.is_out(subject)) && uid.is_none() {
            found.retain(|&(_, subject)| !self.is_out(subject));
        }
        let mut uids: Vec<_> = found
            .iter()
            .map(|&(_, subject)| identify_entry(&self.state, subject).0)
            .collect();
        uids.dedup();
        match (found.last(), &uids[..]) {
            (Some(&(_, subject)), [_]) => Ok(subject),
            (None, _) => bail!("no entry is {text:?}. {ENTRY_HELP}"),
            _ => bail!("{text:?} names entries of several UIDs, {uids:?}; give one of those"),
        }
    }

    /// Like `find`, but refuses a UID that has had several entries. Use it for a decision in an entry's
    /// favour, since its miner may have committed another one after the owner's review.
    pub fn find_exactly(&self, text: &str) -> anyhow::Result<Subject> {
        let models = self
            .state
            .model
            .entries
            .values()
            .map(|entry| entry.commitment.uid);
        let uids = models.chain(
            self.state
                .engine
                .entries
                .values()
                .map(|entry| entry.commitment.uid),
        );
        if uids.filter(|uid| text.parse() == Ok(*uid)).count() > 1 {
            bail!(
                "UID {text} has had several entries; name the revision or digest that you reviewed"
            );
        }
        self.find(text)
    }

    fn holds_title(&self, subject: Subject) -> bool {
        match subject {
            Subject::Model(id) => self.state.model.holders().contains(&id),
            Subject::Engine(id) => {
                let champion = self.state.engine.champion();
                champion.is_some_and(|(reign, _)| reign.entry == id)
            }
        }
    }

    fn is_out(&self, subject: Subject) -> bool {
        match subject {
            Subject::Model(id) => {
                matches!(
                    self.state.model.entries[&id].stage,
                    Stage::Rejected { .. } | Stage::Withdrawn
                )
            }
            Subject::Engine(id) => !self.state.engine.entries[&id].stage.is_active(),
        }
    }
}
