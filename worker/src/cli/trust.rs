//! The flags that say what `follow` and `audit` trust, beside the worker's key.

use ed25519_dalek::VerifyingKey;
use reax_rules::approval::OWNER_KEY;

use crate::config::parse_key;
use crate::publish::MAX_AHEAD_S;

#[derive(clap::Args)]
pub struct TrustFlags {
    /// The owner's public approval key, which may authorise a worker's new key
    #[arg(long, value_name = "HEX", value_parser = parse_key, env = "REAX_AWARD_APPROVAL_PUBKEY", default_value = OWNER_KEY)]
    pub approval_key: VerifyingKey,
    /// How far the log may be dated ahead of this machine's clock
    #[arg(long, default_value_t = MAX_AHEAD_S, value_parser = clap::value_parser!(i64).range(0..))]
    pub max_ahead_s: i64,
}
