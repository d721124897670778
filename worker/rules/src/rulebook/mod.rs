//! Every threshold, with the published values as defaults. Each track keeps its own in `settings`.

mod disclosure;
mod review;
mod shares;
mod versions;

pub use disclosure::DisclosureRules;
pub use review::ReviewRules;
pub use shares::{KeepAliveRules, ShareRules};
pub use versions::{Rulebook, Rules};
