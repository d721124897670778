//! The secret words and questions that a key stands for.

use reax_protocol::Prompt;
use reax_protocol::fingerprint::{PROBE_OPTIONS, PROBE_QUESTIONS};
use sha2::{Digest, Sha256};

/// Words that any English prompt is full of, so that noise in their embeddings costs answers.
const WORDS: &str = include_str!("words.txt");
const STATE_WORDS: usize = 8;

/// All the words, in an order that depends on nothing but SHA-256.
pub fn shuffled(key: &[u8; 32], purpose: &str) -> Vec<&'static str> {
    let mut words: Vec<_> = WORDS.split_whitespace().collect();
    let keyed = Sha256::new_with_prefix(key);
    words.sort_by_cached_key(|word| {
        keyed
            .clone()
            .chain_update(format!("{purpose} {word}"))
            .finalize()
    });
    words
}

/// They have no right answer, since two good models agree wherever there is one.
pub fn questions(key: &[u8; 32]) -> impl Iterator<Item = Prompt> {
    (0..PROBE_QUESTIONS).filter_map(|number| {
        let words = shuffled(key, &format!("question {number}"));
        let (state, rest) = words.split_at(STATE_WORDS);
        let (options, rest) = rest.split_at(PROBE_OPTIONS);
        // Each word follows a space, which gives its most common token.
        let state = format!("\" {}\"", state.join(" "));
        Prompt::new(
            &state,
            &format!("Which {} {}?", rest[0], rest[1]),
            options.iter().copied(),
        )
        .ok()
    })
}
