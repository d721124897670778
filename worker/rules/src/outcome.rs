//! What the worker reports to the rules. Its JSON form is the format of the log.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::common::Metagraph;
use crate::order::Order;
use crate::slip::Slip;
use crate::{engine, model, tagged};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "Value")]
pub enum Outcome {
    Snapshot(Metagraph),
    /// The block is the latest snapshot's.
    Order {
        order: Order,
        block: u64,
    },
    Slip(Slip),
    Engine(engine::Outcome),
    #[serde(untagged)]
    Model(model::Outcome),
}

impl TryFrom<Value> for Outcome {
    type Error = serde_json::Error;

    fn try_from(json: Value) -> Result<Self, Self::Error> {
        match tagged::variant(&json) {
            Some(("snapshot", chain)) => Metagraph::deserialize(chain).map(Self::Snapshot),
            Some(("order", fields)) => Ok(Self::Order {
                order: Order::deserialize(&fields["order"])?,
                block: u64::deserialize(&fields["block"])?,
            }),
            Some(("slip", slip)) => Slip::deserialize(slip).map(Self::Slip),
            Some(("engine", outcome)) => engine::Outcome::deserialize(outcome).map(Self::Engine),
            _ => model::Outcome::deserialize(json).map(Self::Model),
        }
    }
}
