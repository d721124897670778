//! The evidence on a model's bases, and on the links that only the owner can decide.

use reax_rules::model::{Entry, State};
use reax_store::notes::BaseLookup;
use reax_store::{Store, StoreError};

use super::row::{Evidence, concern, fact};
use crate::config::Config;
use crate::copies::{known_bases, missing_bases};

/// The rest are only counted.
const MAX_DISPUTES: usize = 5;

const TOPIC: &str = "bases";

pub fn about_bases(
    config: &Config,
    store: &Store,
    state: &State,
    entry: &Entry,
) -> Result<Vec<Evidence>, StoreError> {
    let Some((package, fingerprint)) = entry.package.as_ref().zip(entry.fingerprint()) else {
        return Ok(Vec::new());
    };
    let bases = known_bases(store, &config.models)?;
    let nearest = &fingerprint.nearest_base.model;
    let whose = match bases.trusted.contains(nearest) {
        true => "one of the owner's known bases",
        false => "which only a miner names",
    };
    let mut all = vec![fact(
        TOPIC,
        format!("its nearest base is {nearest}, {whose}"),
    )];
    for name in missing_bases(&bases, package) {
        let failure = (store.note::<BaseLookup>(name)?).and_then(|lookup| lookup.failure);
        let problem = failure.map_or("not fetched yet".into(), |failure| failure.problem);
        all.push(concern(
            TOPIC,
            format!(
                "not compared with {name}: {problem}; fix that, or name it in models.ignored_bases"
            ),
        ));
    }
    all.extend(own_disputes(state, entry));
    let doubters = state.entries.values();
    let doubters = doubters.filter(|later| is_undecided(later, entry));
    all.extend(doubters.take(MAX_DISPUTES).filter_map(|later| {
        Some(concern(
            TOPIC,
            format!(
                "it may owe its weights to {}, the base of UID {}; if that model was public first, \
             list it in models.known_bases",
                later.fingerprint()?.nearest_base.model,
                later.commitment.uid
            ),
        ))
    }));
    Ok(all)
}

/// Clearing the later entry does not show that the earlier one is its miner's own work.
fn is_undecided(later: &Entry, earlier: &Entry) -> bool {
    later.copies.disputes_with(earlier.id) && !later.copies.linked.contains(&earlier.id)
}

fn own_disputes(state: &State, entry: &Entry) -> Vec<Evidence> {
    let disputes = entry.copies.disputes.iter();
    let earlier: Vec<_> = disputes
        .filter_map(|dispute| state.entries.get(&dispute.earlier))
        .filter(|earlier| is_undecided(entry, earlier))
        .collect();
    let describe = |earlier: &&Entry| {
        Some(concern(
            TOPIC,
            format!(
                "in dispute with UID {} ({}), which was committed at {:.0} and declares {}",
                earlier.commitment.uid,
                earlier.commitment.model,
                earlier.made,
                earlier.package.as_ref()?.base
            ),
        ))
    };
    let shown = earlier.iter().take(MAX_DISPUTES);
    let mut all: Vec<_> = shown.filter_map(describe).collect();
    let more = earlier.len().saturating_sub(MAX_DISPUTES);
    all.extend((more > 0).then(|| concern(TOPIC, format!("in dispute with {more} more"))));
    if !earlier.is_empty() {
        let choices = [
            "if its base was public before that, list the base in models.known_bases and restart",
            "if it builds on that entry, use `review derived`",
            "`review clear` lets it go on without that entry's bar",
        ];
        all.extend(choices.map(|choice| fact(TOPIC, choice)));
    }
    all
}
