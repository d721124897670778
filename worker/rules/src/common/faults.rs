//! Whose fault a failure is, on either track.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Miner,
    Host,
    Unknown,
}

impl Fault {
    /// The fault of a model whose tries all failed. It is the miner's only if each try's was.
    pub fn of_tries(faults: &[Self]) -> Self {
        let excuses = [Self::Host, Self::Unknown];
        excuses
            .into_iter()
            .find(|excuse| faults.contains(excuse))
            .unwrap_or(Self::Miner)
    }
}
