//! What the worker makes public: the API's views, the validators' files and the owner's notices.

mod approvals;
mod counted_approvals;
mod drafts;
mod notices;
mod notifier;
mod own_files;
mod publisher;
mod served_approvals;
mod share_history;
mod stamp;
mod state_files;
mod view;
mod webhook;

pub use approvals::{OwnersApprovals, Reconciled, apply_holds, lock_approvals};
pub use counted_approvals::counted_approvals;
pub use drafts::{drafts, spare_upstreams, with_time};
pub use notices::Watched;
pub use notifier::Notifier;
pub use publisher::{PublishError, Publisher};
pub use share_history::record_shares;
pub use stamp::{FILES, MAX_AHEAD_S, Signed, Stamp};
pub use view::{ChainReading, Situation, public_view};
pub use webhook::Webhook;
