//! What an edit of the rulebook would change, from when, and for whom.

use std::collections::BTreeSet;

use jiff::Timestamp;
use reax_api::identify_entry;
use reax_rules::audit::Record;
use reax_rules::model::Stage;
use reax_rules::owner::Subject;
use reax_rules::{Metagraph, Rulebook, Rules};
use reax_store::{LogEntry, StoreError};
use serde::Serialize;
use serde_json::{Value, json};

use super::context::OwnerContext;
use super::differences::{SAME, differences};
use super::what_if::{due_shares, follow_chain};
use crate::config::effective_rulebook;

/// How the edited rules differ from the logged ones, from one time until the next such change.
#[derive(Serialize)]
pub struct RulesChange {
    pub from: Timestamp,
    /// Empty where both are the same again.
    pub settings: Vec<ChangedSetting>,
    pub entries: Vec<AffectedEntry>,
    pub shares: Vec<ChangedShare>,
    /// Whether it would end the engine title, and so waits for `confirm rulebook`.
    pub needs_confirmation: bool,
    /// What the pool has left under the edited rules. `None` if they draw as the logged ones do.
    pub draws_left: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct ChangedSetting {
    pub name: String,
    pub logged: Value,
    pub edited: Value,
}

#[derive(Serialize)]
pub struct AffectedEntry {
    pub uid: u16,
    pub submission: String,
    pub effect: &'static str,
}

/// As if every award that is not held were approved.
#[derive(Serialize)]
pub struct ChangedShare {
    pub uid: u16,
    pub logged: f64,
    pub edited: f64,
}

/// Oldest first. The past never changes, so none is from before now.
pub fn rules_diff(context: &OwnerContext, edited: &Rulebook) -> anyhow::Result<Vec<RulesChange>> {
    let OwnerContext { state, now, .. } = context;
    let logged = context.store().logged_rulebook()?.unwrap_or_default();
    let edited = effective_rulebook(edited, context.store(), state, *now)?;
    let mut chain = Metagraph::default();
    context.store().read_log(0, |line| {
        follow_chain(&mut chain, &LogEntry::<Record>::of_line(line)?.record);
        Ok::<_, StoreError>(())
    })?;
    let versions = logged.versions().iter().chain(edited.versions());
    let times = BTreeSet::from_iter(versions.map(|rules| rules.starts.max(*now)));
    let mut changes = Vec::new();
    let mut so_far = Vec::new();
    for from in times {
        let old = logged.at(from);
        let new = edited.at(from);
        let settings = changed_settings(old, new);
        if settings == so_far {
            continue;
        }
        so_far.clone_from(&settings);
        let new_track = new.engine.live_track();
        let mut draws_left = None;
        if (new.evaluation, &new.draw) != (old.evaluation, &old.draw) {
            let pool = context
                .pools()
                .load(state.model.pool_at(&new.for_models(), from), new);
            let usage = context.store().usage()?;
            draws_left = Some(pool.map_or(0, |pool| pool.runway(&new.draw, &usage).draws_left));
        }
        changes.push(RulesChange {
            draws_left,
            from,
            entries: affected_entries(context, &settings, from),
            shares: changed_shares(context, &chain, [old, new], from),
            needs_confirmation: new_track
                .is_some_and(|track| state.engine.awaits_confirmation_of(track, *now)),
            settings,
        });
    }
    Ok(changes)
}

fn changed_settings(logged: &Rules, edited: &Rules) -> Vec<ChangedSetting> {
    let [logged, edited] = [logged, edited].map(|rules| {
        let mut settings = json!(rules);
        settings["starts"].take();
        settings["disclosure"] = json!(rules.disclosure);
        settings
    });
    let found = differences(&logged, &edited).into_iter();
    found
        .map(|one| ChangedSetting {
            name: one.path.join("."),
            logged: one.before.clone(),
            edited: one.after.clone(),
        })
        .collect()
}

/// Of those that are committed now. Every later entry meets the edited rules too.
fn affected_entries(
    context: &OwnerContext,
    settings: &[ChangedSetting],
    from: Timestamp,
) -> Vec<AffectedEntry> {
    let state = &context.state;
    let touches = |tables: &[&str]| {
        settings.iter().any(|setting| {
            tables
                .iter()
                .any(|table| setting.name.split('.').next() == Some(table))
        })
    };
    let of_scores = touches(&["evaluation", "draw", "score"]);
    let of_waiting = touches(&[
        "queue",
        "screening",
        "stage",
        "copies",
        "faults",
        "disclosure",
    ]);
    let of_slots = touches(&["slot"]);
    let mut affected = Vec::new();
    for entry in state.model.all_active() {
        let effect = match entry.stage {
            // Its slot is played under the rules before it.
            Stage::Confirmed { slot } if slot <= from => continue,
            Stage::Champion if of_scores || of_slots || touches(&["stage"]) => {
                "it defends its title under them"
            }
            Stage::Confirmed { .. } if of_scores || of_slots => "its slot is played under them",
            _ if !entry.stage.is_open() => continue,
            _ if of_scores || of_waiting || of_slots => {
                "what is not decided for it by then is decided under them"
            }
            _ => continue,
        };
        affected.push((Subject::Model(entry.id), effect));
    }
    let champion = state.engine.champion().map(|(_, entry)| entry.id);
    for entry in state.engine.committed_entries() {
        if champion == Some(entry.id) && touches(&["engine"]) {
            affected.push((Subject::Engine(entry.id), "it defends its title under them"));
        } else if entry.stage.is_open() && touches(&["engine", "queue", "faults"]) {
            affected.push((
                Subject::Engine(entry.id),
                "what is not decided for it by then is decided under them",
            ));
        }
    }
    if touches(&["review"]) {
        let due_later = context
            .awaiting()
            .into_iter()
            .filter(|review| review.deadline.is_some_and(|due| due > from));
        affected.extend(
            due_later.map(|review| (review.subject, "the deadline of its review may move")),
        );
    }
    let describe = |(subject, effect)| {
        let (uid, submission) = identify_entry(state, subject);
        AffectedEntry {
            uid,
            submission,
            effect,
        }
    };
    affected.into_iter().map(describe).collect()
}

fn changed_shares(
    context: &OwnerContext,
    chain: &Metagraph,
    rules: [&Rules; 2],
    from: Timestamp,
) -> Vec<ChangedShare> {
    let [logged, edited] = rules.map(|rules| {
        due_shares(&context.config, &context.state, chain, rules, from, |_| {
            true
        })
    });
    let miners = BTreeSet::from_iter(logged.keys().chain(edited.keys()));
    let shares = miners.into_iter().map(|miner| ChangedShare {
        uid: miner.0,
        logged: logged.get(miner).copied().unwrap_or(0.0),
        edited: edited.get(miner).copied().unwrap_or(0.0),
    });
    shares
        .filter(|share| (share.logged - share.edited).abs() > SAME)
        .collect()
}
