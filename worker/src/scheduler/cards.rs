//! Leases the cards, one job on each at a time, in the order in which they were asked for.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use reax_jobs::model::CardIndex;
use reax_protocol::device::Card;
use tokio::sync::Notify;

/// A card's name at its maker, such as `NVIDIA H100 NVL`. Cards of one kind give the same answers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind(Option<String>);

impl Kind {
    /// `None` stands for the CPU.
    pub fn of(card: Option<&Card>) -> Self {
        Self(card.map(|card| card.name.clone()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wish {
    /// Whether or not it works.
    Card(CardIndex),
    OfKind(Kind),
    Any,
    Except(Box<Self>, CardIndex),
}

/// From the first to be served to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Check,
    /// Confirmations and slots.
    Urgent,
    Usual,
}

#[derive(Clone, Default)]
struct Place {
    /// `None` until the card has passed its check, and after it has failed.
    working: Option<Kind>,
    has_failed: bool,
    leased_for: Option<Rank>,
}

pub struct Cards {
    places: RefCell<Vec<Place>>,
    queue: RefCell<BTreeMap<(Rank, u64), Wish>>,
    tickets: Cell<u64>,
    changed: Notify,
}

/// The card is free again when this is dropped.
pub struct Lease<'a> {
    cards: &'a Cards,
    pub card: CardIndex,
    /// The other cards that would have done.
    pub others: Wish,
}

/// A place in the queue, which is given up when this is dropped.
struct Ticket<'a> {
    cards: &'a Cards,
    key: (Rank, u64),
}

impl Wish {
    fn fits(&self, card: CardIndex, place: &Place) -> bool {
        match self {
            Self::Card(wanted) => *wanted == card,
            Self::OfKind(kind) => place.working.as_ref() == Some(kind),
            Self::Any => place.working.is_some(),
            Self::Except(wish, avoided) => card != *avoided && wish.fits(card, place),
        }
    }
}

impl Cards {
    pub fn new(count: usize) -> Self {
        Self {
            places: vec![Place::default(); count].into(),
            queue: RefCell::default(),
            tickets: Cell::new(0),
            changed: Notify::new(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = CardIndex> + use<> {
        (0..self.places.borrow().len()).map(CardIndex)
    }

    /// Whether a model's job has it.
    pub fn is_busy(&self, card: CardIndex) -> bool {
        let rank = self.places.borrow()[card.0].leased_for;
        rank.is_some_and(|rank| rank != Rank::Check)
    }

    pub fn is_left_out(&self, card: CardIndex) -> bool {
        self.places.borrow()[card.0].has_failed
    }

    /// `None` leaves the card out.
    pub fn set_working(&self, card: CardIndex, kind: Option<Kind>) {
        let mut places = self.places.borrow_mut();
        places[card.0].has_failed = kind.is_none();
        places[card.0].working = kind;
        self.changed.notify_waiters();
    }

    pub fn count(&self, wish: &Wish) -> usize {
        let places = self.places.borrow();
        self.all()
            .filter(|&card| wish.fits(card, &places[card.0]))
            .count()
    }

    /// The kind that has the most working cards. Of equals, the one that is listed first.
    pub fn commonest_kind(&self) -> Option<Kind> {
        let places = self.places.borrow();
        let kinds = places
            .iter()
            .rev()
            .filter_map(|place| place.working.clone());
        kinds.max_by_key(|kind| self.count(&Wish::OfKind(kind.clone())))
    }

    /// `None` once no card fits the wish.
    pub async fn lease(&self, wish: &Wish, rank: Rank) -> Option<Lease<'_>> {
        let ticket = Ticket {
            cards: self,
            key: (rank, self.tickets.replace(self.tickets.get() + 1)),
        };
        self.queue.borrow_mut().insert(ticket.key, wish.clone());
        while self.count(wish) > 0 {
            let changed = self.changed.notified();
            if let Some(card) = self.card_for(&ticket) {
                self.places.borrow_mut()[card.0].leased_for = Some(rank);
                let others = Wish::Except(wish.clone().into(), card);
                return Some(Lease {
                    cards: self,
                    card,
                    others,
                });
            }
            changed.await;
        }
        None
    }

    /// The free card that is left for it once all before it in the queue have chosen.
    fn card_for(&self, ticket: &Ticket) -> Option<CardIndex> {
        let places = self.places.borrow();
        let mut free: Vec<_> = self
            .all()
            .filter(|card| places[card.0].leased_for.is_none())
            .collect();
        let mut chosen = None;
        for (_, wish) in self.queue.borrow().range(..=ticket.key) {
            let first_fit = free
                .iter()
                .position(|&card| wish.fits(card, &places[card.0]));
            chosen = first_fit.map(|place| free.remove(place));
        }
        chosen
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.cards.places.borrow_mut()[self.card.0].leased_for = None;
        self.cards.changed.notify_waiters();
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.cards.queue.borrow_mut().remove(&self.key);
        self.cards.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    fn kind(name: &str) -> Kind {
        Kind(Some(name.into()))
    }

    fn cards(kinds: &[&str]) -> Cards {
        let cards = Cards::new(kinds.len());
        for (card, name) in cards.all().zip(kinds) {
            cards.set_working(card, Some(kind(name)));
        }
        cards
    }

    #[test]
    fn a_freed_card_goes_to_the_most_urgent_waiter_and_then_to_the_longest_waiting() {
        let cards = cards(&["a"]);
        let lease = |rank| cards.lease(&Wish::Any, rank);
        let held = lease(Rank::Usual).now_or_never().unwrap();
        let mut early = pin!(lease(Rank::Usual));
        let mut urgent = pin!(lease(Rank::Urgent));
        assert!(early.as_mut().now_or_never().is_none());
        assert!(urgent.as_mut().now_or_never().is_none());
        drop(held);
        assert!(early.as_mut().now_or_never().is_none());
        assert!(urgent.now_or_never().flatten().is_some());
        assert!(lease(Rank::Usual).now_or_never().is_none());
        assert!(early.now_or_never().flatten().is_some());
    }

    #[test]
    fn a_waiter_for_one_kind_holds_up_no_other_kind_and_gives_up_with_its_last_card() {
        let cards = cards(&["a", "b", "b"]);
        assert_eq!(cards.commonest_kind(), Some(kind("b")));
        let of_a = Wish::OfKind(kind("a"));
        let _held = cards.lease(&of_a, Rank::Usual).now_or_never().unwrap();
        let mut waiting = pin!(cards.lease(&of_a, Rank::Urgent));
        assert!(waiting.as_mut().now_or_never().is_none());
        let other = cards.lease(&Wish::Any, Rank::Usual).now_or_never();
        assert_eq!(other.flatten().unwrap().card, CardIndex(1));
        cards.set_working(CardIndex(0), None);
        assert!(waiting.now_or_never().unwrap().is_none());
    }
}
