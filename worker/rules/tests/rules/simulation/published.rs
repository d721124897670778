//! What a validator reads in the state files must be what the state says, also after a cut-over.

use std::collections::BTreeSet;

use reax_rules::model::{Entry, Stage, Title};
use reax_rules::upstream::{ENGINES_FILE, MODELS_FILE, engines_file, models_file, take_over};
use reax_rules::*;
use serde_json::{from_value, json};

use super::Simulation;
use crate::validator::{read_engines, read_models};

fn key(entry: &Entry) -> String {
    format!(
        "{}|{}",
        entry.commitment.hotkey.as_str(),
        entry.commitment.model.commitment_text()
    )
}

impl Simulation<'_> {
    pub(super) fn check_state_files(&mut self) {
        let state = &self.state;
        let rules = self.rulebook.at(self.now());
        let models = json!(models_file(state, rules));
        let engines = json!(engines_file(state, rules));
        for (name, file) in [(MODELS_FILE, &models), (ENGINES_FILE, &engines)] {
            assert_eq!(self.auditor.check_file(name, file, self.now()), Ok(()));
        }
        let of_models = read_models(&models);
        let of_engines = read_engines(&engines);

        let rank = |title: &Title| {
            (
                title
                    .holders
                    .iter()
                    .map(|id| key(&state.model.entries[id]))
                    .collect(),
                title.members.len(),
            )
        };
        let sitting = state
            .model
            .title
            .as_ref()
            .map_or((BTreeSet::new(), 1), rank);
        let ranks: Vec<_> = [sitting]
            .into_iter()
            .chain(state.model.former_titles.iter().rev().take(2).map(rank))
            .collect();
        assert_eq!(of_models.ranks, ranks);
        let unheld = |is_in: fn(&Stage) -> bool| {
            state
                .model
                .entries
                .values()
                .filter(|entry| entry.hold.is_none() && is_in(&entry.stage))
                .map(key)
                .collect()
        };
        assert_eq!(
            of_models.kept_alive,
            unheld(|stage| matches!(
                stage,
                Stage::PendingConfirm { .. } | Stage::Confirmed { .. }
            ))
        );
        assert_eq!(
            of_models.provisional,
            unheld(|stage| matches!(stage, Stage::Queued | Stage::CloseCall))
        );

        let digest = |entry: &engine::Entry| entry.digest().as_str().to_owned();
        assert_eq!(
            of_engines.champion,
            state
                .engine
                .champion()
                .map(|(reign, champion)| (digest(champion), reign.crowned_block))
        );
        assert_eq!(of_engines.challenger, state.engine.challenger().map(digest));
        let former: Vec<_> = state.engine.former_champions().take(2).collect();
        assert_eq!(of_engines.former.len(), former.len());
        for ((reign, entry), read) in former.into_iter().zip(&of_engines.former) {
            assert_eq!(
                (&read.0, read.1),
                (&digest(entry), reign.end.unwrap().block)
            );
            assert!(read.2 || !state.engine.qualifies_for_place(reign));
        }
        let waits = |entry: &&engine::Entry| entry.awaits_measurement();
        assert!(
            state
                .engine
                .committed_entries()
                .all(|entry| waits(&entry) == of_engines.waiting.contains(&digest(entry)))
        );

        let files = (from_value(models).unwrap(), from_value(engines).unwrap());
        let mut taken = State::default();
        let takeover = take_over(Some(&files.0), Some(&files.1), rules, self.now()).unwrap();
        for (at, event) in &takeover.events {
            taken.apply(*at, event);
        }
        assert_eq!(read_models(&json!(models_file(&taken, rules))), of_models);
        assert_eq!(
            read_engines(&json!(engines_file(&taken, rules))),
            of_engines
        );
        self.seen.count("state files");
    }
}
