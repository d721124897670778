//! The public facts of the engine track. A session's seed and a host fault's message are not public.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use reax_rules::engine::{
    Batch, Entry, EntryId, Figures, Measurement, Notes, Reign, Stage, Verdict, champion_bar,
};
use reax_rules::owner::Subject;
use reax_rules::{Digest, Hotkey, ImageRef, Rules, engine};
use serde::Serialize;
use utoipa::ToSchema;

use super::messages;
use super::queue::{EngineWait, waiting_engines};
use crate::facts::Facts;
use crate::reviews::{EntryReview, Reviews};
use crate::shares::SharesView;

const MAX_SESSIONS: usize = 5;
const MAX_BATCHES: usize = 10;
/// Of one batch, so that the state stays small.
const MAX_MEASURED: usize = 16;

#[derive(Serialize, ToSchema)]
pub struct EngineView {
    pub track: String,
    /// What a challenger must score in each of its sessions, its parents' lines aside.
    pub bar: Option<f64>,
    #[schema(value_type = String, format = DateTime)]
    pub next_slot: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub next_daily_batch: Timestamp,
    pub champion: Option<ReignView>,
    /// The two dethroned most recently, the latest first.
    pub former_champions: Vec<ReignView>,
    pub challenger: Option<EngineIdentity>,
    /// The latest first. One that is under way has no `closed`.
    pub batches: Vec<BatchView>,
}

#[derive(Serialize, ToSchema)]
pub struct EngineIdentity {
    pub uid: u16,
    #[schema(value_type = String)]
    pub hotkey: Hotkey,
    #[schema(value_type = String)]
    pub image: ImageRef,
}

#[derive(Serialize, ToSchema)]
pub struct ReignView {
    #[serde(flatten)]
    pub identity: EngineIdentity,
    pub score: Option<f64>,
    #[schema(value_type = String, format = DateTime)]
    pub slot: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub crowned: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub dethroned: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
pub struct BatchView {
    pub batch: u32,
    pub daily: bool,
    #[schema(value_type = String, format = DateTime)]
    pub opened: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub closed: Option<Timestamp>,
    /// The image of each session that came to a verdict.
    #[schema(value_type = Vec<String>)]
    pub measured: Vec<Digest>,
}

#[derive(Serialize, ToSchema)]
pub struct EngineEntry {
    #[serde(flatten)]
    pub identity: EngineIdentity,
    pub commit_block: u64,
    /// Whether its hotkey still commits it.
    pub committed: bool,
    pub status: &'static str,
    pub detail: String,
    /// What comes next and when, in words.
    pub next: String,
    /// What it earns now and why, in words.
    pub pay: String,
    #[serde(flatten)]
    pub owner: EntryReview,
    /// The lowest so far; for the champion, the lowest that confirmed it.
    pub score: Option<f64>,
    pub models: Vec<String>,
    #[schema(value_type = Option<Object>)]
    pub notes: Option<Notes>,
    pub parents: Vec<EngineIdentity>,
    pub undeclared: Vec<ReuseView>,
    pub strikes: usize,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub paused_until: Option<Timestamp>,
    /// The latest 5, oldest first.
    #[serde(serialize_with = "sessions_alone")]
    #[schema(value_type = Vec<SessionView>)]
    pub sessions: Vec<Arc<MeasurementRow>>,
}

#[derive(Serialize, ToSchema)]
pub struct ReuseView {
    pub of: Option<EngineIdentity>,
    pub files: usize,
    pub examples: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct SessionView {
    pub session: u32,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    #[schema(value_type = String)]
    pub verdict: Verdict,
    pub score: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub reason: Option<String>,
    pub parts: Vec<PartView>,
    pub parent_runs: Vec<ParentRunView>,
}

#[derive(Serialize, ToSchema)]
pub struct PartView {
    pub model: String,
    pub score: f64,
    #[serde(flatten)]
    #[schema(value_type = HashMap<String, Option<f64>>)]
    pub figures: Figures,
}

#[derive(Serialize, ToSchema)]
pub struct ParentRunView {
    pub parent: Option<EngineIdentity>,
    pub score: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct MeasurementRow {
    pub entry: EngineIdentity,
    pub session: SessionView,
}

fn sessions_alone<S: serde::Serializer>(
    rows: &[Arc<MeasurementRow>],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_seq(rows.iter().map(|row| &row.session))
}

impl EngineView {
    pub fn of(competition: &engine::State, rules: &Rules, now: Timestamp) -> Self {
        let title = &rules.engine.title;
        let batches = competition
            .batch
            .iter()
            .chain(competition.receipts.iter().rev());
        Self {
            track: title.track.clone(),
            bar: rules
                .engine
                .live_track()
                .map(|track| champion_bar(competition, track)),
            next_slot: title.slot_from(now),
            next_daily_batch: title.next_daily(now),
            champion: competition.champion().map(reign),
            former_champions: competition.former_champions().take(2).map(reign).collect(),
            challenger: competition.challenger().map(identity),
            batches: batches
                .take(MAX_BATCHES)
                .map(|batch| batch_view(competition, batch))
                .collect(),
        }
    }
}

fn identity(entry: &Entry) -> EngineIdentity {
    let commitment = entry.commitment.clone();
    EngineIdentity {
        uid: commitment.uid,
        hotkey: commitment.hotkey,
        image: commitment.image,
    }
}

fn identify(competition: &engine::State, id: EntryId) -> Option<EngineIdentity> {
    competition.entries.get(&id).map(identity)
}

fn reign((reign, entry): (&Reign, &Entry)) -> ReignView {
    ReignView {
        identity: identity(entry),
        score: entry.held_score(),
        slot: reign.slot,
        crowned: reign.crowned,
        dethroned: reign.dethroned(),
    }
}

fn batch_view(competition: &engine::State, batch: &Batch) -> BatchView {
    let measured = batch
        .measured
        .iter()
        .filter_map(|id| competition.entries.get(id));
    BatchView {
        batch: batch.number,
        daily: batch.is_daily,
        opened: batch.opened,
        closed: batch.closed,
        measured: measured
            .take(MAX_MEASURED)
            .map(|entry| entry.digest().clone())
            .collect(),
    }
}

/// Each waiting entry's place in the queue, and what it waits for.
pub type EngineTurns = HashMap<EntryId, (usize, EngineWait)>;

pub fn engine_turns(facts: &Facts) -> EngineTurns {
    let turns = waiting_engines(facts).into_iter().zip(1..);
    turns
        .map(|((entry, wait), place)| (entry.id, (place, wait)))
        .collect()
}

/// Oldest first.
pub fn measurement_rows(competition: &engine::State, entry: &Entry) -> Vec<Arc<MeasurementRow>> {
    let row = |measurement| MeasurementRow {
        entry: identity(entry),
        session: session(competition, measurement),
    };
    entry.measurements.iter().map(row).map(Arc::new).collect()
}

pub fn engine_entry(
    facts: &Facts,
    entry: &Entry,
    sessions: &[Arc<MeasurementRow>],
    turn: Option<(usize, EngineWait)>,
    shares: &SharesView,
    reviews: &Reviews,
) -> EngineEntry {
    let competition = &facts.state.engine;
    let rules = facts.rulebook.at(facts.now);
    let now = facts.now;
    let committed = competition.committed.contains(&entry.id);
    let is_titled = competition
        .reigns
        .iter()
        .any(|reign| reign.entry == entry.id);
    let hotkey = &entry.commitment.hotkey;
    let (status, detail) = messages::standing(competition, entry, rules, now);
    let undeclared = entry.detected().map(|reuse| ReuseView {
        of: identify(competition, reuse.origin),
        files: reuse.files,
        examples: reuse.examples.clone(),
    });
    let lowest = || entry.scores().reduce(f64::min);
    EngineEntry {
        identity: identity(entry),
        commit_block: entry.commitment.block,
        status,
        detail,
        committed,
        next: messages::next(entry, turn, rules, now),
        pay: shares.pay_message(
            reax_rules::Competition::Engine,
            committed.then_some(entry.commitment.uid),
            is_titled,
        ),
        owner: reviews.of_entry(Subject::Engine(entry.id)),
        score: if entry.stage == Stage::Champion {
            entry.held_score()
        } else {
            lowest()
        },
        models: entry.declared().to_vec(),
        notes: entry
            .screened
            .as_ref()
            .map(|screened| screened.notes.clone()),
        parents: entry
            .parents()
            .into_iter()
            .filter_map(|id| identify(competition, id))
            .collect(),
        undeclared: undeclared.collect(),
        strikes: competition.strikes(hotkey).len(),
        paused_until: competition.paused_until(hotkey, now),
        sessions: sessions[sessions.len().saturating_sub(MAX_SESSIONS)..].to_vec(),
    }
}

fn session(competition: &engine::State, measurement: &Measurement) -> SessionView {
    let parts = measurement.parts.iter().map(|part| PartView {
        model: part.model.clone(),
        score: part.ratios.estimate().score,
        figures: part.figures.clone(),
    });
    let runs = measurement.parent_runs.iter();
    let runs = runs.map(|run| ParentRunView {
        parent: identify(competition, run.parent),
        score: run.score,
    });
    SessionView {
        session: measurement.session,
        at: measurement.at,
        verdict: measurement.verdict,
        score: measurement.score(),
        interval: measurement.estimate.map(|estimate| estimate.interval),
        reason: measurement.reason.clone(),
        parts: parts.collect(),
        parent_runs: runs.collect(),
    }
}
