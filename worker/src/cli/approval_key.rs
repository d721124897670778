//! The flag by which a validator names the owner's approval key.

use ed25519_dalek::VerifyingKey;
use reax_rules::approval::OWNER_KEY;

use crate::config::parse_key;

#[derive(clap::Args)]
pub struct ApprovalKey {
    /// The owner's public approval key, which may authorise a worker's new key
    #[arg(long, value_name = "HEX", value_parser = parse_key, env = "REAX_AWARD_APPROVAL_PUBKEY", default_value = OWNER_KEY)]
    pub approval_key: VerifyingKey,
}
