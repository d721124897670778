//! Where commitments come from: one whole snapshot at one block, from a node or from a file.

mod endpoint;
mod error;
mod file;
mod node;
mod pace;
mod plausible;
mod rpc;
mod settings;
mod snapshot;
mod source;
mod storage;

pub use endpoint::Endpoint;
pub use error::ChainError;
pub use file::{EMPTY_SNAPSHOT, SnapshotFile};
pub use node::{Nodes, snapshot_from};
pub use plausible::Implausible;
pub use settings::ChainSettings;
pub use snapshot::{BlockHash, Row, Snapshot};
pub use source::Chain;
pub use storage::Written;

/// Contacts no node until the chain is read.
pub fn open_chain(settings: &ChainSettings) -> Box<dyn Chain> {
    if settings.endpoints.is_empty() {
        Box::new(SnapshotFile(settings.snapshot.clone()))
    } else {
        Box::new(Nodes::new(settings))
    }
}
