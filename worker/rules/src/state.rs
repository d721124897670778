//! The whole competition as the events have left it.

use jiff::Timestamp;

use crate::event::Event;
use crate::order::Act;
use crate::review_queue::ReviewQueue;
use crate::{engine, model};

/// Change it only through [`State::apply`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub model: model::State,
    pub engine: engine::State,
    pub review_queue: ReviewQueue,
    /// Whether a draw was the last to have the GPU.
    pub is_engines_turn: bool,
}

impl State {
    /// Folds in an event that happened at `at`.
    pub fn apply(&mut self, at: Timestamp, event: &Event) {
        self.review_queue.apply(at, event);
        match event {
            Event::Ordered(order) => {
                if let Act::ActivatePool { version, starts } = &order.act {
                    self.model.activate_pool(at, version, *starts);
                }
            }
            Event::Engine(event) => {
                self.is_engines_turn &= !event.ends_gpu_turn();
                self.engine.apply(at, event);
            }
            Event::Model(event) => {
                self.is_engines_turn |= self.model.open_draw.is_some() && event.ends_gpu_turn();
                self.model.apply(at, event);
            }
        }
    }
}
