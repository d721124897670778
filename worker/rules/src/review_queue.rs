//! What the owner has ordered so far, and since when each entry is held for review.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::common::Rewind;
use crate::event::Event;
use crate::order::{Order, Subject};
use crate::{engine, model};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReviewQueue {
    /// Oldest first.
    pub orders: Vec<(Timestamp, Order)>,

    /// Places in `orders`.
    by_subject: BTreeMap<Subject, Vec<usize>>,
    held_since: BTreeMap<Subject, Timestamp>,
}

impl ReviewQueue {
    pub(crate) fn apply(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::Model(model::Event::Held { entry, .. }) => {
                self.held_since.insert(Subject::Model(*entry), at);
            }
            Event::Engine(engine::Event::Held { entry }) => {
                self.held_since.insert(Subject::Engine(*entry), at);
            }
            Event::Ordered(order) => {
                if let Some(subject) = order.subject() {
                    self.by_subject
                        .entry(subject)
                        .or_default()
                        .push(self.orders.len());
                }

                self.orders.push((at, order.clone()));
            }
            _ => {}
        }
    }

    pub(crate) fn set_clock_back(&mut self, rewind: &Rewind) {
        rewind.correct(self.orders.iter_mut().map(|(at, _)| at));
        rewind.correct(self.held_since.values_mut());
    }

    /// Oldest first.
    pub fn orders_on(
        &self,
        subject: Subject,
    ) -> impl DoubleEndedIterator<Item = &(Timestamp, Order)> {
        self.by_subject
            .get(&subject)
            .into_iter()
            .flatten()
            .filter_map(|&place| self.orders.get(place))
    }

    pub(crate) fn held_since(&self, subject: Subject) -> Option<Timestamp> {
        self.held_since.get(&subject).copied()
    }
}
