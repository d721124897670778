//! The public facts of the competition. A field that is not named in a view is not published.

use std::sync::Arc;

use jiff::Timestamp;
use reax_rules::Rules;
use reax_rules::model::{EntryId, Title, forecast};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::archive::{Archive, Maker};
use crate::changes::Changes;
use crate::engine::{EngineEntry, EngineView, MeasurementRow};
use crate::entries::Entries;
pub(crate) use crate::entries::Entry;
use crate::facts::{Activity, Facts, Supply};
use crate::model::{Identity, ModelEntry, ResultRow};
use crate::reviews::{ReviewView, Reviews};
use crate::schedule::{self, QueueRow, SlotView};
use crate::shares::SharesView;
use crate::titles::TenureView;

/// So that the state stays small even if a whole slot ties. `/v1/slots` names them all.
const MAX_HOLDERS: usize = 16;

/// Each list has the newest first, except the queue, which has the next in line first.
pub struct View {
    pub(crate) state: StateView,
    pub(crate) entries: Entries,
    pub(crate) queue: Vec<QueueRow>,
    pub(crate) results: Arc<[ResultRow]>,
    pub(crate) measurements: Arc<[Arc<MeasurementRow>]>,
    pub(crate) slots: Arc<[SlotView]>,
    pub(crate) tenures: Arc<[TenureView]>,
    pub(crate) rulebook: Vec<RulesView>,
    pub(crate) ignored: Vec<Ignored>,
    pub(crate) shares: SharesView,
    pub(crate) reviews: Reviews,
    /// `None` until the worker has read the pool.
    pub supply: Option<Supply>,
}

#[derive(Serialize, ToSchema)]
pub struct StateView {
    #[schema(value_type = String, format = DateTime)]
    pub updated: Timestamp,
    pub activity: Activity,
    /// It signs the validators' files and the public log.
    pub public_key: String,
    /// The latest that was read of the chain.
    pub block: Option<u64>,
    pub draws: u32,
    /// Entries of both tracks that wait for a draw or a measurement.
    pub waiting: usize,
    #[schema(value_type = String, format = DateTime)]
    pub next_slot: Timestamp,
    pub champion: Option<TitleView>,
    /// The two dethroned most recently, the latest first.
    pub former_champions: Vec<TitleView>,
    /// Null while the engine track is off.
    pub engine: Option<EngineView>,
}

#[derive(Serialize, ToSchema)]
pub struct TitleView {
    #[schema(value_type = String, format = DateTime)]
    pub slot: Timestamp,
    /// Into how many parts its share is split.
    pub parts: usize,
    pub holders: Vec<Identity>,
}

#[derive(Serialize, ToSchema)]
pub struct RulesView {
    pub in_force: bool,
    /// Every setting, and `starts`.
    #[schema(value_type = Object)]
    pub rules: Rules,
}

#[derive(Serialize, ToSchema)]
pub struct Ignored {
    pub uid: u16,
    pub reason: String,
}

impl View {
    /// `changes` must have every event since `archive` was last used. A debug build checks the result
    /// against a view that is made from nothing.
    pub fn of(facts: &Facts, archive: &mut Archive, changes: &Changes) -> Self {
        let view = Self::make(facts, archive, changes);
        if cfg!(debug_assertions) && !changes.is_everything() {
            let whole = Self::make(facts, &mut Archive::default(), &Changes::everything());
            assert_eq!(view.kept_parts(), whole.kept_parts(), "a change was missed");
        }
        view
    }

    /// The longest waiting first.
    pub fn awaiting(&self) -> &[ReviewView] {
        &self.reviews.awaiting
    }

    pub fn shares(&self) -> &SharesView {
        &self.shares
    }

    fn kept_parts(&self) -> Option<String> {
        let entries = Vec::from_iter(&self.entries);
        serde_json::to_string(&(
            entries,
            &self.results,
            &self.measurements,
            &self.slots,
            &self.tenures,
        ))
        .ok()
    }

    fn make(facts: &Facts, archive: &mut Archive, changes: &Changes) -> Self {
        let &Facts {
            state,
            rulebook,
            approvals,
            has_engine_track,
            now,
            ..
        } = facts;
        let rules = rulebook.at(now);

        let shares = SharesView::of(facts, approvals);
        let reviews = Reviews::of(facts, approvals);
        let turns = forecast(&state.model, &rules.for_models(), now);
        let entries = archive.update(&Maker::new(facts, &turns, &shares, &reviews), changes);

        let holder = |id: &EntryId| state.model.entries.get(id).map(Identity::of);
        let title = |title: &Title| TitleView {
            slot: title.slot,
            parts: title.members.len(),
            holders: title
                .holders
                .iter()
                .filter_map(holder)
                .take(MAX_HOLDERS)
                .collect(),
        };
        let queue = schedule::queue(facts, &turns);
        let published = rulebook.at(Timestamp::MIN);
        let is_replaced = rulebook
            .versions()
            .first()
            .is_some_and(|version| version.starts <= published.starts);
        let versions = [published]
            .into_iter()
            .filter(|_| !is_replaced)
            .chain(rulebook.versions());
        let versions = versions.rev().map(|version| RulesView {
            in_force: std::ptr::eq(version, rules),
            rules: version.clone(),
        });
        Self {
            state: StateView {
                updated: now,
                activity: facts.activity,
                public_key: hex::encode(facts.public_key),
                block: facts.chain.map(|chain| chain.block),
                draws: state.model.draws_opened,
                waiting: queue.len(),
                next_slot: rules.slot.next_after(now),
                champion: state.model.title.as_ref().map(title),
                former_champions: state
                    .model
                    .former_titles
                    .iter()
                    .rev()
                    .take(2)
                    .map(title)
                    .collect(),
                engine: (has_engine_track || state.engine.champion().is_some())
                    .then(|| EngineView::of(&state.engine, rules, now)),
            },
            slots: archive.slots.clone(),
            tenures: archive.tenures.clone(),
            rulebook: versions.collect(),
            ignored: facts
                .ignored
                .iter()
                .map(|(uid, why)| Ignored {
                    uid: *uid,
                    reason: why.clone(),
                })
                .collect(),
            entries,
            queue,
            results: archive.results.clone(),
            measurements: archive.measurements.clone(),
            shares,
            reviews,
            supply: facts.supply,
        }
    }

    /// Each UID's newest model, by UID.
    pub fn models(&self) -> impl Iterator<Item = &ModelEntry> {
        self.entries.newest_models()
    }

    /// Those that are committed, oldest first.
    pub fn engines(&self) -> impl Iterator<Item = &EngineEntry> {
        self.entries.committed_engines()
    }

    /// The state, with the current entries of each track.
    pub fn status(&self) -> Value {
        let mut status = json!(self.state);
        status["entries"] = self.models().map(|model| json!(model.summary)).collect();
        status["pool"] = json!(self.supply);
        status["awaiting_review"] = self.reviews.awaiting.len().into();
        if self.state.engine.is_some() {
            status["engine"]["entries"] = self.engines().map(|engine| json!(engine)).collect();
        }
        status
    }
}
