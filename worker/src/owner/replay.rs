//! Makes a past draw's decision again, from the pool as it is now, and says where that differs.

use std::collections::BTreeMap;

use anyhow::Context;
use jiff::Timestamp;
use reax_jobs::model::{digest_of, largest_difference};
use reax_rules::audit::Record;
use reax_rules::model::{self, Assessment, DrawNumber, DrawOutcome, RunResult};
use reax_rules::owner::Subject;
use reax_rules::{Event, ModelRef, Outcome, Rulebook, Rules, State, decide};
use reax_store::{LogEntry, Store, StoreError};
use sealed_pools::Answers;
use serde::Serialize;
use serde_json::{Value, json};

use super::context::OwnerContext;
use super::differences::{SAME, differences};
use super::item_costs::ItemCosts;
use super::run_model::run_model;
use crate::config::Config;
use crate::pools::Pools;

#[derive(Serialize)]
pub struct Replayed {
    pub draw: DrawNumber,
    pub pool_version: String,
    pub items: usize,
    pub models: usize,
    pub differences: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub costs: Option<ItemCosts>,
}

/// A draw's end, as it is on record.
struct RecordedDraw {
    state: State,
    at: Timestamp,
    rules: Rules,
    outcome: DrawOutcome,
    events: Vec<Event>,
    /// A decision that names no logic has no codes.
    has_codes: bool,
}

impl RecordedDraw {
    fn read(store: &Store, number: DrawNumber) -> anyhow::Result<Self> {
        let closes = |event: &Event| matches!(event, Event::Model(model::Event::DrawClosed { draw, .. }) if *draw == number);
        let mut logged = None;
        store.read_log(0, |text| {
            if logged.is_none()
                && let LogEntry {
                    at,
                    record:
                        Record::Decision {
                            outcome,
                            events,
                            logic,
                        },
                    ..
                } = LogEntry::of_line(text)?
                && let (Outcome::Model(model::Outcome::Draw(outcome)), true) =
                    (*outcome, events.iter().any(closes))
            {
                logged = Some((at, outcome, events.len(), logic.is_some()));
            }
            Ok::<_, StoreError>(())
        })?;
        let (state, first) = store.state_before(closes)?;
        let ((at, outcome, count, has_codes), first) =
            logged.zip(first).context("it has not been played here")?;
        let (events, rules) = store.decision(first, count)?;
        Ok(Self {
            state,
            at,
            rules,
            outcome,
            events,
            has_codes,
        })
    }
}

/// With `rerun` the models answer again, and otherwise their stored answers are scored.
pub async fn replay(
    config: &Config,
    store: &Store,
    secret: &[u8; 32],
    number: DrawNumber,
    rerun: bool,
) -> anyhow::Result<Replayed> {
    let RecordedDraw {
        state,
        at,
        rules,
        mut outcome,
        events,
        has_codes,
    } = RecordedDraw::read(store, number)?;
    let record = store.draw(number)?.context("its items are not stored")?;
    let pool_version = record.pool_version.clone();
    let items = record.item_ids.len();
    let mut replayed = Replayed {
        draw: number,
        pool_version,
        items,
        models: 0,
        differences: Vec::new(),
        costs: None,
    };
    let Some(prepared) = Pools { config, store }.rebuild(secret, number, &record, &rules)? else {
        replayed
            .differences
            .push("the pool no longer gives the questions that were asked".into());
        return Ok(replayed);
    };

    let mut answers = BTreeMap::<ModelRef, Answers>::new();
    for model in store
        .answered(number)?
        .into_iter()
        .filter(|model| outcome.shown_to.contains(model))
    {
        let mut stored = store.answers(number, &model)?.unwrap_or_default();
        if let Some(made_by) = store.provenance(number, &model)?.filter(|_| rerun) {
            let digest = digest_of(&made_by.file_sha256);
            let now = store.state()?;
            let again =
                run_model(config, &now, &model, Some(&digest), &[&prepared.questions]).await;
            let again = again
                .with_context(|| format!("cannot run {model} again"))?
                .remove(0);
            let moved = largest_difference(&stored, &again);
            replayed.differences.extend(
                (moved > SAME).then(|| format!("{model}: a probability has moved by {moved:.2e}")),
            );
            stored = again;
        }
        answers.insert(model, stored);
    }
    replayed.models = answers.len();
    anyhow::ensure!(
        !answers.is_empty()
            || !events
                .iter()
                .any(|event| matches!(event, Event::Model(model::Event::Scored { .. }))),
        "its answers are not stored"
    );

    outcome
        .run_results
        .retain(|_, run_result| !matches!(run_result, RunResult::Answered(_)));
    outcome.pair_se.clear();
    let group = &state
        .model
        .open_draw
        .as_ref()
        .context("it was not open")?
        .group;
    Assessment {
        state: &state.model,
        rules: rules.for_models(),
        group,
        draw: &prepared.draw,
        answers: &answers,
    }
    .complete(&mut outcome);
    let rulebook = Rulebook::try_from(vec![Rules {
        starts: Timestamp::MIN,
        ..rules
    }])?;
    let (mut again, _) = decide(
        &state,
        &rulebook,
        &Outcome::Model(model::Outcome::Draw(outcome)),
        at,
    );
    if !has_codes {
        again = again.into_iter().map(Event::without_code).collect();
    }
    let before = by_subject(&state, &events);
    let after = by_subject(&state, &again);
    replayed
        .differences
        .extend(differences(&before, &after).iter().map(|found| {
            format!(
                "{}: was {}, is {}",
                found.path.join("/"),
                found.before,
                found.after
            )
        }));
    Ok(replayed)
}

/// Each entry's events under its UID, so that a verdict that comes or goes shifts no other.
/// Their wording is left out, since a reworded reason is no difference.
fn by_subject(state: &State, events: &[Event]) -> Value {
    let mut all = json!({});
    for event in events {
        let Value::Object(event) = json!(event.clone().without_wording()) else {
            continue;
        };
        for (kind, fields) in event {
            let entry = serde_json::from_value(fields["entry"].clone()).ok();
            let entry = entry.and_then(|id| state.model.entries.get(&id));
            all[entry.map_or("the draw".into(), |entry| {
                format!("UID {}", entry.commitment.uid)
            })][kind] = fields;
        }
    }
    all
}

/// The entry's draws that were made here, or only `number`.
pub fn draws_to_replay(
    context: &OwnerContext,
    entry: Option<&str>,
    number: Option<u32>,
) -> anyhow::Result<Vec<DrawNumber>> {
    let mut draws = match entry.map(|entry| context.find(entry)).transpose()? {
        None => Vec::from_iter(number.map(DrawNumber)),
        Some(Subject::Engine(_)) => anyhow::bail!(
            "a timing cannot be replayed; measure the image with `engine-eval --official`"
        ),
        Some(Subject::Model(id)) => {
            let entry = &context.state.model.entries[&id];
            entry
                .results
                .iter()
                .chain(&entry.voided)
                .map(|result| result.draw)
                .collect()
        }
    };
    draws.retain(|draw| *draw != DrawNumber::UPSTREAM && number.is_none_or(|only| only == draw.0));
    draws.sort();
    anyhow::ensure!(
        !draws.is_empty(),
        "it has no such result that was made here"
    );
    Ok(draws)
}
