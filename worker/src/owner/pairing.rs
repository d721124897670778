//! An entry's stored answers on a draw, beside those of the model that it had to beat.

use anyhow::Context;
use reax_rules::model::{DrawResult, Entry};
use sealed_pools::{Answers, Draw};

use super::context::OwnerContext;
use crate::config::paths;

pub struct Pairing {
    pub draw: Draw,
    pub own: Answers,
    /// The best title holder's, or else its base's. A slot round has only rivals, and then it is the best of them.
    pub bar: Answers,
    pub bar_name: String,
}

impl Pairing {
    pub fn of(context: &OwnerContext, entry: &Entry, result: &DrawResult) -> anyhow::Result<Self> {
        let store = context.store();
        let number = result.draw;
        let record = store.draw(number)?.context("its items are not stored")?;
        let rules = context.config.rulebook.for_draw(result.kind, result.at);
        let secret = paths::read_secret(&context.config)?;
        let prepared = context.pools().rebuild(&secret, number, &record, rules)?;
        let draw = prepared
            .context("the pool no longer gives its questions")?
            .draw;
        let own = store
            .answers(number, &entry.commitment.model)?
            .context("its answers are not stored")?;

        let entries = &context.state.model.entries;
        let named = |other: &Entry| {
            (
                format!("UID {}", other.commitment.uid),
                other.commitment.model.clone(),
            )
        };
        let holders = result
            .holders
            .iter()
            .filter(|id| **id != entry.id)
            .filter_map(|id| entries.get(id));
        let base = entry
            .package
            .iter()
            .map(|package| ("its base".into(), package.base.clone()));
        let is_rival = |other: &&Entry| {
            other.id != entry.id && other.results.iter().any(|theirs| theirs.draw == number)
        };
        let groups: [Vec<_>; 3] = [
            holders.map(named).collect(),
            base.collect(),
            entries.values().filter(is_rival).map(named).collect(),
        ];
        for group in groups {
            let mut answered = Vec::new();
            for (name, model) in group {
                answered.extend(
                    store
                        .answers(number, &model)?
                        .map(|answers| (name, answers)),
                );
            }
            let total = |answers: &Answers| draw.score(answers).total;
            let best = answered
                .into_iter()
                .max_by(|one, other| total(&one.1).total_cmp(&total(&other.1)));
            if let Some((bar_name, bar)) = best {
                return Ok(Self {
                    draw,
                    own,
                    bar,
                    bar_name,
                });
            }
        }
        anyhow::bail!("no other model's answers to it are stored")
    }
}
