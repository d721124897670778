//! Whether a change of the rulebook waits for the owner.

use jiff::Timestamp;

use super::finding::{Finding, skipped, warning};
use super::folder;
use crate::config::Config;

pub fn rulebook(config: &Config) -> Finding {
    let state = folder::open(config)
        .ok()
        .and_then(|store| store.state().ok())
        .ok_or(skipped("it needs the store"))?;
    let engines = &state.engine;
    let now = Timestamp::now();
    let waiting = config.rulebook.unconfirmed(engines, now);
    match waiting.and(engines.title_at_stake(now)) {
        Some(champion) => Err(warning(
            format!(
                "a change of the engine track would end UID {}'s title, and waits for your confirmation",
                champion.commitment.uid
            ),
            "undo the edit, or run `reax-worker confirm rulebook`",
        )),
        None => Ok("no change waits for a confirmation".into()),
    }
}
