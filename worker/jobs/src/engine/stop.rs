//! Why an evaluation ends without a score, and whose fault that is.

use reax_rules::engine::Verdict;

/// The text may be published, so it holds nothing private, and a miner's own words only quoted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The miner's fault. The text says what to change.
    #[error("{0}")]
    Invalid(String),
    /// The image is bound to another hotkey, or to none.
    #[error("not owner: {0}")]
    NotOwner(String),
    /// It does not happen without the miner's image, yet need not be the miner's doing.
    #[error("{0}")]
    Inconclusive(String),
    /// It happens without the miner's image too.
    #[error("{0}")]
    Void(String),
}

impl Stop {
    /// The same, said of one model of a composite.
    pub fn within(mut self, model: &str) -> Self {
        let (Self::Invalid(text)
        | Self::NotOwner(text)
        | Self::Inconclusive(text)
        | Self::Void(text)) = &mut self;
        *text = format!("{model}: {text}");
        self
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Invalid(_) | Self::NotOwner(_) => Verdict::Invalid,
            Self::Inconclusive(_) => Verdict::Inconclusive,
            Self::Void(_) => Verdict::Void,
        }
    }
}
