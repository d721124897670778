//! What the owner's orders have decided about an entry, and which approvals are therefore withheld.
//!
//! Every hold is an order, whether a command, a marker file or the config has given it.

use jiff::Timestamp;

use crate::approval::{Award, Withheld};
use crate::engine;
use crate::order::{Act, Matter, Order, Subject, Verdict};
use crate::rulebook::Rules;
use crate::state::State;

impl State {
    /// The owner's verdict on whatever is open about the entry now.
    pub fn ruling(&self, subject: Subject, verdict: Verdict, rules: &Rules) -> Act {
        let (matter, since) = self.matter(subject, rules).unzip();
        Act::Rule {
            subject,
            matter,
            since,
            verdict,
        }
    }

    /// The order that holds the entry in what it now awaits.
    pub fn hold_on(&self, subject: Subject, rules: &Rules) -> Option<&Order> {
        let (matter, since) = self.matter(subject, rules)?;
        let (verdict, order) = self.verdict(subject, matter, since)?;
        (verdict == Verdict::Hold).then_some(order)
    }

    /// The latest ruling on a matter that has been open from `since`.
    pub(super) fn verdict(
        &self,
        subject: Subject,
        matter: Matter,
        since: Timestamp,
    ) -> Option<(Verdict, &Order)> {
        let mut orders = self.review_queue.orders.iter().rev();
        let (at, verdict, order) = orders.find_map(|(at, order)| match order.act {
            Act::Rule {
                subject: other,
                matter: ruled,
                verdict,
                ..
            } if ruled.unwrap_or(Matter::Flag) == matter => {
                let is_own =
                    other == subject || matter == Matter::Award && self.share_award(other, subject);
                is_own.then_some((*at, verdict, order))
            }
            _ => None,
        })?;
        // A further flag starts the matter again, and must not end the owner's hold.
        let stands = at >= since
            || matter == Matter::Award
            || (matter, verdict) == (Matter::Flag, Verdict::Hold);
        stands.then_some((verdict, order))
    }

    /// An award is of a hotkey and a submission, so it outlasts a second commitment or crowning.
    fn share_award(&self, one: Subject, other: Subject) -> bool {
        self.award(one, Timestamp::UNIX_EPOCH) == self.award(other, Timestamp::UNIX_EPOCH)
    }

    /// The order that has revoked the entry's approval, unless its award has been cleared since.
    pub fn revocation_of(&self, subject: Subject) -> Option<&Order> {
        let mut orders = self.review_queue.orders.iter().rev();
        let (_, latest) = orders.find(|(_, order)| match order.act {
            Act::Revoke { subject: other, .. }
            | Act::Rule {
                subject: other,
                matter: Some(Matter::Award),
                ..
            } => self.share_award(other, subject),
            _ => false,
        })?;
        matches!(latest.act, Act::Revoke { .. }).then_some(latest)
    }

    /// The awards that are on hold or suspended, and the approvals that are revoked.
    pub fn withheld(&self, rules: &Rules) -> Vec<Withheld> {
        let held = self.ever_crowned().filter(|&subject| {
            self.is_withheld(subject, rules) || self.is_suspended(subject, rules)
        });
        let held = held.filter_map(|subject| self.award(subject, Timestamp::UNIX_EPOCH));
        held.map(Withheld::Held).chain(self.revoked()).collect()
    }

    /// The award as it can be signed now. An approval with the time of a revoked one would be that one.
    pub fn unrevoked(&self, mut award: Award) -> Award {
        while self.revoked().any(|revoked| revoked.covers(&award)) {
            award.approved_at += 1;
        }
        award
    }

    pub fn revoked(&self) -> impl Iterator<Item = Withheld> {
        let orders = self.review_queue.orders.iter();
        let revocations = orders.filter_map(|(_, order)| match &order.act {
            Act::Revoke {
                subject,
                approved_at,
            } => Some((self.award(*subject, Timestamp::UNIX_EPOCH)?, approved_at)),
            _ => None,
        });
        revocations.flat_map(|(award, times)| {
            times.iter().map(move |&approved_at| {
                Withheld::Revoked(Award {
                    approved_at,
                    ..award.clone()
                })
            })
        })
    }

    /// Whether the owner holds any award, or has revoked an approval.
    pub fn has_award_held_by_order(&self) -> bool {
        let orders = self.review_queue.orders.iter();
        let mut subjects = orders.filter_map(|(_, order)| order.subject());
        subjects.any(|subject| self.is_award_held(subject)) || self.revoked().next().is_some()
    }

    fn is_award_held(&self, subject: Subject) -> bool {
        let verdict = self.verdict(subject, Matter::Award, Timestamp::MIN);
        matches!(verdict, Some((Verdict::Hold, _)))
    }

    /// A check is of the hotkey's image, as an approval is, so it outlasts a second commitment.
    pub fn is_source_checked(&self, id: engine::EntryId) -> bool {
        self.of_same_image(id).any(|entry| {
            let mut orders = self.review_queue.orders_on(Subject::Engine(entry.id));
            orders.any(|(_, order)| order.act == Act::CheckSource(entry.id))
        })
    }

    fn of_same_image(&self, id: engine::EntryId) -> impl Iterator<Item = &engine::Entry> {
        let entry = self.engine.entries.get(&id);
        (entry.into_iter()).flat_map(|entry| self.engine.of_same_image(entry))
    }

    pub(super) fn is_suspended(&self, subject: Subject, rules: &Rules) -> bool {
        let Subject::Engine(id) = subject else {
            return false;
        };
        let entry = self.engine.entries.get(&id);
        entry.is_some_and(|entry| entry.is_unproven(&rules.engine.title))
    }

    /// An approval of what upstream crowned stands for upstream's check of its source.
    pub(super) fn is_withheld(&self, subject: Subject, rules: &Rules) -> bool {
        let imported_to = self.engine.setup.as_ref().map_or(0, |setup| setup.block);
        let is_upstreams = |entry: &engine::Entry| {
            let mut reigns = self.engine.reigns.iter();
            entry.is_inherited
                && reigns.any(|reign| reign.entry == entry.id && reign.crowned_block <= imported_to)
        };
        let lacks_source =
            |id| !self.of_same_image(id).any(is_upstreams) && !self.is_source_checked(id);
        self.is_award_held(subject)
            || self.hold_on(subject, rules).is_some()
            || matches!(subject, Subject::Engine(id) if lacks_source(id))
    }
}
