//! The versions of the rules, and which one holds when.

use jiff::Timestamp;

use sealed_pools::{DrawRules, Evaluation, ScoreRules};
use serde::{Deserialize, Serialize};

use super::disclosure::DisclosureRules;
use super::review::ReviewRules;
use super::shares::{self, KeepAliveRules, ShareRules};
use crate::common::{FaultRules, QueueRules, SettingError, before};
use crate::engine::{self, EngineRules, Track};
use crate::model::copies::CopyRules;
use crate::model::{self, DrawKind, ScreeningRules, SlotRules, StageRules};

/// The versions of the rules, oldest first. The published rules hold until the first one starts.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Rules>")]
pub struct Rulebook {
    published: Rules,
    versions: Vec<Rules>,
}

impl Rulebook {
    /// The version in force at `time`.
    pub fn at(&self, time: Timestamp) -> &Rules {
        self.versions
            .iter()
            .rev()
            .find(|rules| rules.starts <= time)
            .unwrap_or(&self.published)
    }

    /// A slot is played under the rules in force one second before it.
    pub fn for_slot(&self, slot: Timestamp) -> &Rules {
        self.at(before(slot, 1))
    }

    /// The rules of a draw that opens at `opened`.
    pub fn for_draw(&self, kind: DrawKind, opened: Timestamp) -> &Rules {
        match kind {
            DrawKind::SlotRound { slot } => self.for_slot(slot),
            _ => self.at(opened),
        }
    }

    /// This logged rulebook after the owner's edit. What was in force before `from` stays, so an edit
    /// to the version in force becomes a new version that starts then.
    pub fn amended(&self, edited: &Self, from: Timestamp) -> Self {
        let in_force = self.at(from);
        let wanted = edited.at(from);
        let as_of = |starts| Rules {
            starts,
            ..wanted.clone()
        };
        let mut versions = self.versions.clone();
        if as_of(in_force.starts) == *in_force {
            versions.retain(|version| version.starts <= from);
        } else {
            versions.retain(|version| version.starts < from);
            versions.push(as_of(from));
        }
        let later = edited.versions.iter().filter(|later| later.starts > from);
        versions.extend(later.cloned());
        Self {
            published: self.published.clone(),
            versions,
        }
    }

    /// Whether both have the same rules at every time before `end`.
    pub(crate) fn has_same_past(&self, other: &Self, end: Timestamp) -> bool {
        let versions = self.versions.iter().chain(&other.versions);
        let mut changes = versions.map(|version| version.starts);
        changes.all(|time| time >= end || self.at(time) == other.at(time))
    }

    /// The first engine track, in force or to come, that waits for the owner's confirmation.
    pub fn unconfirmed(&self, state: &engine::State, now: Timestamp) -> Option<&Track> {
        let later = self.versions.iter().filter(|later| later.starts > now);
        [self.at(now)]
            .into_iter()
            .chain(later)
            .filter_map(|rules| rules.engine.live_track())
            .find(|track| state.awaits_confirmation_of(track, now))
    }

    pub fn versions(&self) -> &[Rules] {
        &self.versions
    }
}

impl TryFrom<Vec<Rules>> for Rulebook {
    type Error = SettingError;

    fn try_from(versions: Vec<Rules>) -> Result<Self, SettingError> {
        if !versions.is_sorted_by(|earlier, later| earlier.starts < later.starts) {
            return Err(SettingError::VersionOrder);
        }
        versions.iter().try_for_each(Rules::validate)?;
        Ok(Self {
            published: Rules::default(),
            versions,
        })
    }
}

/// One version of the rules, whole. The default is the published one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub starts: Timestamp,
    pub evaluation: Evaluation,
    pub draw: DrawRules,
    pub score: ScoreRules,
    pub queue: QueueRules,
    pub screening: ScreeningRules,
    pub stage: StageRules,
    pub copies: CopyRules,
    pub slot: SlotRules,
    pub faults: FaultRules,
    pub engine: EngineRules,
    pub review: ReviewRules,
    pub shares: ShareRules,
    pub keep_alive: KeepAliveRules,
    #[serde(skip_serializing_if = "DisclosureRules::is_default")]
    pub disclosure: DisclosureRules,
}

impl Rules {
    pub fn for_models(&self) -> model::TrackRules<'_> {
        model::TrackRules {
            evaluation: self.evaluation,
            score: &self.score,
            queue: &self.queue,
            screening: &self.screening,
            stage: &self.stage,
            copies: &self.copies,
            slot: &self.slot,
            faults: &self.faults,
            suspension: model::SuspensionRules {
                failures: self.shares.suspend_failures,
                after_s: self.shares.suspend_after_s,
            },
        }
    }

    pub(crate) fn for_engines(&self) -> engine::TrackRules<'_> {
        engine::TrackRules {
            starts: self.starts,
            engine: &self.engine,
            queue: &self.queue,
            faults: &self.faults,
            set_aside_after_s: self.shares.suspend_after_s,
        }
    }

    /// A screening draw has a share of each quota, and no public items.
    pub fn draw_of(&self, kind: DrawKind) -> DrawRules {
        let full = self.draw.clone();
        let share = self.screening.share;
        let part = |items: usize| (items as f64 * share).ceil() as usize;
        match kind {
            DrawKind::Screening => DrawRules {
                t_items: part(full.t_items),
                n_items: part(full.n_items),
                public_items: 0,
                min_per_type: (full.min_per_type as f64 * share) as usize,
                v4_items_per_category: part(full.v4_items_per_category),
                ..full
            },
            _ => full,
        }
    }

    fn validate(&self) -> Result<(), SettingError> {
        self.draw.validate().map_err(SettingError::DrawOrScore)?;
        self.score.validate().map_err(SettingError::DrawOrScore)?;
        self.copies.validate()?;
        self.engine.validate()?;
        self.review.validate()?;
        shares::validate(&self.shares, &self.keep_alive)?;
        let Self {
            queue,
            screening,
            stage,
            slot,
            faults,
            ..
        } = self;
        if !(screening.share > 0.0 && screening.share <= 1.0) {
            return Err(SettingError::must_be(
                "screening.share",
                "above 0 and at most 1",
            ));
        }
        let thresholds = [
            ("stage.pass_z", stage.pass_z),
            ("stage.close_call_z", stage.close_call_z),
            ("stage.confirm_z", stage.confirm_z),
            ("stage.min_gain", stage.min_gain),
            ("stage.copy_margin_se", stage.copy_margin_se),
            ("stage.min_competence_gain", stage.min_competence_gain),
            ("stage.near_champion_gain", stage.near_champion_gain),
            ("stage.v4_entry_floor", stage.v4_entry_floor),
            (
                "keep_alive.v4_non_procedural_floor",
                self.keep_alive.v4_non_procedural_floor,
            ),
            ("keep_alive.v4_large_gain", self.keep_alive.v4_large_gain),
            ("screening.z", screening.z),
            ("slot.margin_se", slot.margin_se),
            ("slot.tie_gap", slot.tie_gap),
        ];
        if let Some((name, _)) = thresholds
            .iter()
            .find(|(_, number)| !number.is_finite() || *number < 0.0)
        {
            return Err(SettingError::must_be(*name, "a finite number, 0 or more"));
        }
        let counts = [
            ("queue.runs_per_hour", queue.runs_per_hour == 0),
            ("queue.open_per_coldkey", queue.open_per_coldkey == 0),
            ("queue.new_per_coldkey", queue.new_per_coldkey == 0),
            ("the length of slot.days", slot.days.is_empty()),
            ("slot.max_rounds", slot.max_rounds == 0),
            ("disclosure.items", self.disclosure.items == 0),
            ("faults.retry_s", faults.retry_s == 0),
            ("faults.base_retry_s", faults.base_retry_s == 0),
            ("faults.strikes", faults.strikes == 0),
            ("faults.unknown_limit", faults.unknown_limit == 0),
        ];
        match counts.iter().find(|(_, is_zero)| *is_zero) {
            Some((name, _)) => Err(SettingError::must_be(*name, "at least 1")),
            None => Ok(()),
        }
    }
}
