//! The model track's keep-alives: a small weight for entries that wait for us.

use std::collections::HashMap;

use sealed_pools::Evaluation;

use super::payroll::Pay;
use super::share::{Reason, Share, within_cap};
use crate::common::{Coldkey, Competition, Fault, after, before};
use crate::model::{self, Entry, Stage, WaitReason};

/// What a provisional keep-alive rests on. The first is the stronger claim.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Window {
    Checked,
    Unchecked,
}

impl Pay<'_> {
    pub(super) fn generalist_keep_alives(&self) -> Vec<Share> {
        let rules = &self.of.rules.keep_alive;
        let share = self.of.rules.shares.generalist;
        let provisional = within_cap(self.provisional(), rules.provisional_cap * share);
        within_cap(
            [self.after_a_pass(), provisional].concat(),
            rules.cap * share,
        )
    }

    /// For a new champion that awaits approval, and for entries that await confirmation or a slot.
    fn after_a_pass(&self) -> Vec<Share> {
        let state = self.of.state;
        let rules = &self.of.rules.keep_alive;
        let now = self.of.now;
        let new_title = state
            .model
            .title
            .iter()
            .filter(|title| now < after(title.crowned, rules.champion_s));
        let champions = new_title.flat_map(|title| self.live_holders(title));
        let champions = champions
            .map(|(_, entry)| entry)
            .filter(|entry| !self.is_approved(entry));
        let mut waiting: Vec<_> = state
            .model
            .all_active()
            .filter(|entry| self.awaits_slot(entry))
            .collect();
        waiting.sort_by_key(|entry| entry.commitment_order());

        let claims = (champions.map(|entry| (entry, Reason::AwaitsApproval)))
            .chain(waiting.into_iter().map(|entry| (entry, Reason::AwaitsSlot)))
            .filter(|(entry, _)| entry.hold.is_none() && self.clears_floors(entry));
        let mut within_limit = per_coldkey(rules.per_coldkey);
        claims
            .filter_map(|(entry, reason)| Some((entry, self.claim(entry, reason, rules.level)?)))
            .filter_map(|(entry, share)| within_limit(entry).then_some(share))
            .collect()
    }

    /// It runs on past a slot that did not decide the entry, unless the wait is the miner's.
    fn awaits_slot(&self, entry: &Entry) -> bool {
        let rules = self.of.rules;
        let now = self.of.now;
        let slot = match entry.stage {
            Stage::PendingConfirm { due } => model::slot::next(entry, &rules.slot, due),
            Stage::Confirmed { slot } => slot,
            _ => return false,
        };
        let is_miners_wait = entry.wait.as_ref().is_some_and(|wait| {
            !matches!(
                wait.reason,
                WaitReason::TitleHolder | WaitReason::Fault(Fault::Host)
            )
        });
        entry
            .passed
            .is_some_and(|passed| now < after(passed, rules.keep_alive.waiting_s))
            && (now < after(slot, rules.slot.grace_s) || !is_miners_wait)
    }

    /// Only v4 has floors. Under v5 the entry has beaten its base and the holders instead.
    fn clears_floors(&self, entry: &Entry) -> bool {
        let rules = &self.of.rules.keep_alive;
        let Some(result) = entry
            .evidence()
            .last()
            .filter(|result| result.evaluation == Evaluation::V4)
        else {
            return true;
        };
        let score = &result.measured.score;
        let over_base = result.measured.over_base;
        let is_large = entry
            .package
            .iter()
            .any(|package| package.parameters > rules.v4_large_parameters);
        score.total > self.of.rules.stage.v4_entry_floor
            && score
                .non_procedural
                .is_some_and(|points| points > rules.v4_non_procedural_floor)
            && (!is_large
                || over_base.is_some_and(|over_base| over_base.gain >= rules.v4_large_gain))
    }

    /// For entries that no first draw has decided, those that the worker has yet to see included.
    fn provisional(&self) -> Vec<Share> {
        let of = self.of;
        let rules = &self.of.rules.keep_alive;
        let unseen = model::unseen(&of.state.model, of.chain, &of.rules.for_models(), of.now);
        let mut claims: Vec<_> = (of.state.model.all_active().chain(&unseen))
            .filter_map(|entry| Some((self.window(entry, &unseen)?, entry)))
            .collect();
        claims.sort_by_key(|(window, entry)| (*window, entry.commitment_order()));

        let mut within_limit = per_coldkey(rules.provisional_per_coldkey);
        let mut shares = Vec::new();
        let mut unchecked = 0;
        for (window, entry) in claims {
            let claim = self.claim(entry, Reason::AwaitsFirstResult, rules.provisional_level);
            let Some(share) = claim.filter(|_| within_limit(entry)) else {
                continue;
            };
            unchecked += usize::from(window == Window::Unchecked);
            if window == Window::Checked || unchecked <= rules.unchecked_entries {
                shares.push(share);
            }
        }
        shares
    }

    /// The provisional window that the entry is in, if any.
    fn window(&self, entry: &Entry, unseen: &[Entry]) -> Option<Window> {
        let state = &self.of.state.model;
        let rules = &self.of.rules.keep_alive;
        let now = self.of.now;
        let waits = matches!(entry.stage, Stage::Queued | Stage::CloseCall);
        if !waits || entry.hold.is_some() || entry.not_a_model {
            return None;
        }
        let since = before(now, rules.not_a_model_s);
        let coldkey = &entry.commitment.coldkey;
        let of_coldkey = (state.of_coldkey(coldkey).chain(unseen))
            .filter(|other| other.commitment.coldkey == *coldkey);
        let fakes = of_coldkey
            .filter(|other| other.not_a_model && other.made > since)
            .count();
        let start = entry.restarted.unwrap_or(entry.made);
        match (&entry.package, entry.wait.as_ref().map(|wait| &wait.reason)) {
            (None, Some(WaitReason::Base(_))) => None,
            (Some(_), _) | (None, Some(WaitReason::Fault(Fault::Host))) => {
                (fakes < 2 && now < after(start, rules.checked_s)).then_some(Window::Checked)
            }
            (None, _) => {
                let all = state.of_hotkey(&entry.commitment.hotkey).chain(unseen);
                let earlier = all.filter(|other| other.id <= entry.id && other.package.is_none());
                let of_hotkey =
                    earlier.filter(|other| other.commitment.hotkey == entry.commitment.hotkey);
                let last_window = of_hotkey.reduce(|last, next| {
                    if next.made < after(last.made, rules.unchecked_every_s) {
                        last
                    } else {
                        next
                    }
                });
                let applies = fakes == 0
                    && last_window.is_some_and(|last| last.id == entry.id)
                    && now < after(start, rules.unchecked_s);
                applies.then_some(Window::Unchecked)
            }
        }
    }

    fn claim(&self, entry: &Entry, reason: Reason, level: f64) -> Option<Share> {
        let uid = self.live_uid(entry)?;
        Some(Share {
            uid,
            track: Competition::Generalist,
            reason,
            amount: self.top_up(uid, level),
        })
    }
}

/// A filter that lets each coldkey through `most` times.
fn per_coldkey<'e>(most: usize) -> impl FnMut(&'e Entry) -> bool {
    let mut counts = HashMap::<&Coldkey, usize>::new();
    move |entry| {
        let count = counts.entry(&entry.commitment.coldkey).or_default();
        *count += 1;
        *count <= most
    }
}
