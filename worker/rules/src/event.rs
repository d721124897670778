//! The facts that the store keeps. Their JSON form is the format of the store and of the log.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::order::Order;
use crate::slip::Repair;
use crate::{engine, model, tagged};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "Value")]
pub enum Event {
    /// The events after it are its effects.
    Ordered(Order),
    Repaired(Repair),
    Engine(engine::Event),
    #[serde(untagged)]
    Model(model::Event),
}

impl Event {
    /// The same event with each text for people left empty. Decisions are compared in this form.
    pub fn without_wording(self) -> Self {
        match self {
            Self::Ordered(Order { act, reason: _ }) => Self::Ordered(Order {
                act,
                reason: String::new(),
            }),
            Self::Repaired(_) => self,
            Self::Engine(event) => Self::Engine(event.without_wording()),
            Self::Model(event) => Self::Model(event.without_wording()),
        }
    }

    /// The same event as version 0.1 wrote it, to compare it with a record that names no logic.
    pub fn without_code(self) -> Self {
        match self {
            Self::Ordered(_) | Self::Repaired(_) => self,
            Self::Engine(event) => Self::Engine(event.without_code()),
            Self::Model(event) => Self::Model(event.without_code()),
        }
    }

    pub(crate) fn of_models(events: Vec<model::Event>) -> Vec<Self> {
        events.into_iter().map(Self::Model).collect()
    }

    pub(crate) fn of_engines(events: Vec<engine::Event>) -> Vec<Self> {
        events.into_iter().map(Self::Engine).collect()
    }
}

impl TryFrom<Value> for Event {
    type Error = serde_json::Error;

    fn try_from(json: Value) -> Result<Self, Self::Error> {
        match tagged::variant(&json) {
            Some(("ordered", order)) => Order::deserialize(order).map(Self::Ordered),
            Some(("repaired", repair)) => Repair::deserialize(repair).map(Self::Repaired),
            Some(("engine", event)) => engine::Event::deserialize(event).map(Self::Engine),
            _ => model::Event::deserialize(json).map(Self::Model),
        }
    }
}
