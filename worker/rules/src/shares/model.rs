//! The model track's paid places.

use super::payroll::Pay;
use super::share::{Reason, Share};
use crate::common::{CATEGORY, Competition, after};
use crate::model::{Commitment, Entry, Title};

impl Pay<'_> {
    /// A part that may not be paid goes to inference, and nobody moves up.
    pub(super) fn generalist_places(&self, pot: f64) -> Vec<Share> {
        let state = self.of.state;
        let rules = &self.of.rules.shares;
        let now = self.of.now;
        let mut places = rules.places.iter().map(|part| part * pot);
        let champions_part = places.next().unwrap_or(0.0);
        let mut shares = Vec::new();
        let mut kept = 0.0;
        if let Some(title) = &state.model.title {
            shares = self.split(title, champions_part, Reason::Champion);
            kept = self.keep_share(title) * champions_part;
        }
        for ((title, amount), place) in state.model.former_titles.iter().rev().zip(places).zip(2..)
        {
            if place == 2 && kept > 0.0 {
                shares.extend(self.split(title, kept, Reason::KeepShare));
            } else if title.expires.is_none_or(|expiry| now < expiry) {
                shares.extend(self.split(title, amount, Reason::FormerChampion { place }));
            }
        }
        shares
    }

    /// How much of the champion's part the title that it beat keeps, in place of its own place.
    fn keep_share(&self, title: &Title) -> f64 {
        let beaten = self.of.state.model.former_titles.last();
        let applies = beaten.is_some_and(|beaten| beaten.dethroned == Some(title.crowned))
            && self.of.now < after(title.crowned, self.of.rules.shares.keep_share_s);
        let waiting = self
            .live_holders(title)
            .filter(|(_, entry)| !self.is_approved(entry));
        if applies {
            waiting.count() as f64 / title.members.len() as f64
        } else {
            0.0
        }
    }

    /// In equal parts, each of which needs its own approval.
    fn split(&self, title: &Title, amount: f64, reason: Reason) -> Vec<Share> {
        let track = Competition::Generalist;
        let amount = amount / title.members.len() as f64;
        let approved = self
            .live_holders(title)
            .filter(|(_, entry)| self.is_approved(entry));
        // A holder that cannot be run holds up every challenge, and that must not pay.
        let suspension = self.of.rules.for_models().suspension;
        let paid = approved.filter(|(_, entry)| !entry.is_suspended(&suspension, self.of.now));
        paid.map(|(uid, _)| Share {
            uid,
            track,
            reason,
            amount,
        })
        .collect()
    }

    pub(super) fn live_holders(&self, title: &Title) -> impl Iterator<Item = (u16, &Entry)> {
        let holders = title
            .holders
            .iter()
            .filter_map(|id| self.of.state.model.entries.get(id));
        holders.filter_map(|entry| Some((self.live_uid(entry)?, entry)))
    }

    /// The UID of the entry's hotkey, while that is registered and commits this very model. A
    /// commitment that cannot be decoded counts as unchanged, as it does for the title.
    pub(super) fn live_uid(&self, entry: &Entry) -> Option<u16> {
        let neuron = self.by_hotkey.get(&entry.commitment.hotkey)?;
        let is_committed = neuron.model() == Some(&entry.commitment.model)
            || neuron.hides_commitment_of(entry.written_block);
        is_committed.then_some(neuron.uid)
    }

    pub(super) fn is_approved(&self, entry: &Entry) -> bool {
        let Commitment { hotkey, model, .. } = &entry.commitment;
        self.of
            .approvals
            .covers(CATEGORY, hotkey.as_str(), &model.to_string(), self.of.now)
    }
}
