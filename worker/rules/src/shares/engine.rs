//! The engine track's paid places and keep-alives.

use jiff::Timestamp;

use super::payroll::Pay;
use super::share::{Reason, Share, total, within_cap};
use crate::common::{Competition, Submission, after};
use crate::engine::{Entry, Reign};

impl Pay<'_> {
    /// Keep-alives come out of the paid places, each in proportion.
    pub(super) fn engine(&self) -> Vec<Share> {
        let mut places = self.engine_places();
        let cap = self.of.rules.keep_alive.engine_cap * self.of.rules.shares.engine;
        let keep_alives = within_cap(self.engine_keep_alives(&places), cap);
        let left = (1.0 - total(&keep_alives) / total(&places)).max(0.0);
        for place in &mut places {
            place.amount *= left;
        }
        [places, keep_alives].concat()
    }

    /// The track's share, as far as it has decayed since this crowning.
    fn engine_pot(&self, reign: &Reign) -> f64 {
        let rules = &self.of.rules.shares;
        let age_s = self.of.now.duration_since(reign.crowned).as_secs_f64();
        let decayed = (age_s / f64::from(rules.engine_decay_s.max(1))).clamp(0.0, 1.0);
        rules.engine * (1.0 - (1.0 - rules.engine_decay_floor) * decayed)
    }

    fn engine_places(&self) -> Vec<Share> {
        let engines = &self.of.state.engine;
        let parts = &self.of.rules.shares.places;
        let champion = engines
            .champion()
            .filter(|(_, entry)| self.engine_uid(entry).is_some());
        let Some((reign, champion)) = champion else {
            return Vec::new();
        };
        let pay = |entry, reason, amount| {
            let uid = self
                .engine_uid(entry)
                .filter(|_| self.is_engine_approved(entry))?;
            Some(Share {
                uid,
                track: Competition::Engine,
                reason,
                amount,
            })
        };
        let top = parts.first().copied().unwrap_or(0.0);
        let keep_share = || {
            let mut former = engines.former_champions();
            former.find_map(|(reign, entry)| {
                pay(entry, Reason::KeepShare, top * self.engine_pot(reign))
                    .filter(|_| engines.qualifies_for_place(reign))
            })
        };
        let first =
            pay(champion, Reason::Champion, top * self.engine_pot(reign)).or_else(keep_share);
        let former = self
            .engine_place_holders()
            .filter_map(|(place, part, entry)| {
                pay(
                    entry,
                    Reason::FormerChampion { place },
                    part * self.engine_pot(reign),
                )
                .filter(|share| first.is_none_or(|first| first.uid != share.uid))
            });
        first.into_iter().chain(former).collect()
    }

    /// Each former champion whose place has not ended, with that place and its part.
    fn engine_place_holders(&self) -> impl Iterator<Item = (usize, f64, &Entry)> {
        let engines = &self.of.state.engine;
        let rules = &self.of.rules.shares;
        let places = rules.places.iter().zip(1..).skip(1);
        engines
            .former_champions()
            .zip(places)
            .filter_map(|((reign, entry), (&part, place))| {
                let holds = self.is_within(reign.dethroned()?, rules.engine_place_s)
                    && engines.qualifies_for_place(reign);
                holds.then_some((place, part, entry))
            })
    }

    /// A UID gets one at most, and none beside a paid place.
    fn engine_keep_alives(&self, places: &[Share]) -> Vec<Share> {
        let engines = &self.of.state.engine;
        let rules = &self.of.rules.keep_alive;
        let champion = engines.champion().map(|(_, entry)| entry);
        let unpaid = champion
            .into_iter()
            .chain(self.engine_place_holders().map(|(.., entry)| entry));
        let challenger = engines.challenger().filter(|entry| {
            entry
                .passed
                .is_some_and(|passed| self.is_within(passed, rules.engine_challenger_s))
        });
        let waiting = engines.committed_entries().filter(|entry| {
            entry.awaits_measurement()
                && self.is_within(engines.first_seen(entry).made, rules.engine_waiting_s)
        });
        let claims = (unpaid.map(|entry| (entry, Reason::AwaitsApproval)))
            .chain(challenger.map(|entry| (entry, Reason::AwaitsSlot)))
            .chain(waiting.map(|entry| (entry, Reason::AwaitsFirstResult)))
            .filter(|(entry, _)| {
                engines
                    .paused_until(&entry.commitment.hotkey, self.of.now)
                    .is_none()
            });
        let mut shares = Vec::<Share>::new();
        for (entry, reason) in claims {
            let is_new = |uid: &u16| places.iter().chain(&shares).all(|share| share.uid != *uid);
            let Some(uid) = self.engine_uid(entry).filter(is_new) else {
                continue;
            };
            let amount = self.top_up(uid, rules.engine_level);
            shares.push(Share {
                uid,
                track: Competition::Engine,
                reason,
                amount,
            });
        }
        shares
    }

    fn is_within(&self, start: Timestamp, term_s: u32) -> bool {
        self.of.now < after(start, term_s)
    }

    /// The UID of the entry's hotkey, while that is registered and commits this very digest. A
    /// commitment that cannot be decoded counts as unchanged, as it does for the title.
    fn engine_uid(&self, entry: &Entry) -> Option<u16> {
        let neuron = self.by_hotkey.get(&entry.commitment.hotkey)?;
        let Some(Submission::Engine { track, image }) = &neuron.submission else {
            let is_hidden = neuron.hides_commitment_of(entry.written_block);
            return is_hidden.then_some(neuron.uid);
        };
        (*track == entry.commitment.track && image.digest == *entry.digest()).then_some(neuron.uid)
    }

    fn is_engine_approved(&self, entry: &Entry) -> bool {
        let commitment = &entry.commitment;
        let submission = format!("sha256:{}", entry.digest().as_str());
        self.of.approvals.covers(
            &commitment.track,
            commitment.hotkey.as_str(),
            &submission,
            self.of.now,
        )
    }
}
