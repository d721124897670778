//! What both tracks use: keys, commitments, the chain, faults, reasons and times.

mod commitment;
mod competition;
mod faults;
mod image_ref;
mod keys;
mod limits;
mod metagraph;
mod quota;
mod reason;
mod rewind;
mod seed_block;
mod settings;
mod time;

pub use commitment::{
    CATEGORY, CommitmentError, ModelRef, Repo, Revision, Submission, parse_commitment,
};
pub use competition::Competition;
pub(crate) use faults::NextStep;
pub use faults::{Blamed, Fault};
pub use image_ref::{Digest, ImageRef, ImageRefError};
pub use keys::{AddressError, Coldkey, Hotkey};
pub(crate) use limits::cut;
pub use metagraph::{BLOCK_S, Metagraph, Neuron};
pub(crate) use quota::Quota;
pub use reason::{Code, Reason};
pub use rewind::{Dated, Rewind};
pub use seed_block::SeedBlock;
pub use settings::{FaultRules, QueueRules, SettingError, UnknownTrack};
pub use time::Day;
pub(crate) use time::{after, before, next_weekly};
