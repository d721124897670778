//! The limits on texts that miners write.

/// Of each field of a commitment.
pub(crate) const MAX_COMMITMENT_BYTES: usize = 128;
/// Findings quote a miner's text and are published, so their sum is cut to this length.
const MAX_REASON_CHARS: usize = 1000;

pub(crate) fn cut(reason: &str) -> String {
    reason.chars().take(MAX_REASON_CHARS).collect()
}
