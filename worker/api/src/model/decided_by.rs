//! The bar that has decided a model's latest step: the one that it missed, or cleared most narrowly.

use reax_rules::model::{Bar, DrawKind, DrawResult, Entry, EntryId, Pooled, Stage, State};
use reax_rules::{Rulebook, Rules};
use sealed_pools::{Evaluation, Gain};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Over {
    Holder,
    Base,
    Parent,
    ParentCompetence,
    NearHolder,
    SlotRival,
    EntryFloor,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct DecidedBy {
    pub over: Over,
    /// That of the parent, the near holder or the rival.
    pub uid: Option<u16>,
    pub gain: f64,
    /// Null for a rival and for the floor.
    pub se: Option<f64>,
    pub needed: f64,
}

impl DecidedBy {
    /// `None` if no gain has decided where it stands.
    pub fn of(state: &State, rulebook: &Rulebook, entry: &Entry) -> Option<Self> {
        let has_lost = match entry.stage {
            Stage::Rejected { .. } | Stage::Withdrawn => return None,
            Stage::NotBetter { .. } => true,
            _ => false,
        };
        let counts = |result: &&DrawResult| {
            !result.holders.contains(&entry.id) && !state.undone_rounds.contains(&result.draw)
        };
        let as_challenger = entry.attempt().iter().filter(counts);
        let latest = as_challenger.clone().next_back()?;
        let rules = rulebook.for_draw(latest.kind, latest.at);
        let mut bars = match latest.kind {
            DrawKind::SlotRound { .. } => {
                let rounds: Vec<_> = as_challenger
                    .filter(|result| result.kind == latest.kind)
                    .collect();
                slot_rivals(state, entry, &rounds, rules, has_lost)
            }
            DrawKind::Screening if has_lost => {
                pooled([latest], |se| rules.stage.min_gain - rules.screening.z * se)
            }
            DrawKind::Screening => return None,
            kind => {
                let z = if kind == DrawKind::Confirmation {
                    rules.stage.confirm_z
                } else {
                    rules.stage.pass_z
                };
                pooled(entry.evidence(), |se| rules.stage.min_gain.max(z * se))
            }
        };
        if bars.is_empty() && !has_lost {
            bars = pooled(entry.evidence(), |se| {
                rules.stage.min_gain.max(rules.stage.confirm_z * se)
            });
        }
        // A slot counts only some parents, so the others must not show as missed bars of its winner.
        let own_bars = single_draw_bars(state, latest, rules).into_iter();
        bars.extend(own_bars.filter(|bar| has_lost || bar.margin() >= 0.0));
        let narrowest = bars
            .into_iter()
            .min_by(|one, other| one.margin().total_cmp(&other.margin()));
        narrowest.filter(|bar| !has_lost || bar.margin() <= 0.0)
    }

    pub fn margin(&self) -> f64 {
        self.gain - self.needed
    }

    /// Words that follow "over".
    pub fn bar_name(&self) -> String {
        let other = self
            .uid
            .map_or("another entry".into(), |uid| format!("UID {uid}"));
        match self.over {
            Over::Holder => "the title holder".into(),
            Over::Base => "its base".into(),
            Over::Parent => format!("its parent, {other}"),
            Over::ParentCompetence => format!("its parent, {other}, in competence"),
            Over::NearHolder => format!("{other}, a holder that it is very close to"),
            Over::SlotRival => format!("{other} in their slot"),
            Over::EntryFloor => "the entry floor".into(),
        }
    }
}

/// `needed` gives the least gain at a standard error.
fn pooled<'a>(
    results: impl IntoIterator<Item = &'a DrawResult>,
    needed: impl Fn(f64) -> f64,
) -> Vec<DecidedBy> {
    let against = |(bar, Pooled { gain, se })| DecidedBy {
        over: match bar {
            Bar::Holder => Over::Holder,
            Bar::Base => Over::Base,
        },
        uid: None,
        gain,
        se: Some(se),
        needed: needed(se),
    };
    Pooled::against_bars(results)
        .into_iter()
        .map(against)
        .collect()
}

fn single_draw_bars(state: &State, result: &DrawResult, rules: &Rules) -> Vec<DecidedBy> {
    let stage = &rules.stage;
    let against = |over, other: EntryId, Gain { gain, se }, floor: f64| DecidedBy {
        over,
        uid: state.entries.get(&other).map(|other| other.commitment.uid),
        gain,
        se: Some(se),
        needed: floor.max(stage.copy_margin_se * se),
    };
    let mut bars = Vec::new();
    for over in &result.measured.over_parents {
        bars.push(against(
            Over::Parent,
            over.parent,
            over.gain,
            stage.min_gain,
        ));
        bars.push(against(
            Over::ParentCompetence,
            over.parent,
            over.competence,
            stage.min_competence_gain,
        ));
    }
    for over in &result.measured.over_near {
        bars.push(against(
            Over::NearHolder,
            over.holder,
            over.gain,
            stage.near_champion_gain.max(stage.min_gain),
        ));
    }
    bars.extend((result.evaluation == Evaluation::V4).then_some(DecidedBy {
        over: Over::EntryFloor,
        uid: None,
        gain: result.measured.score.total - stage.v4_entry_floor,
        se: None,
        needed: 0.0,
    }));
    bars
}

/// Its mean lead over each other entry, in the rounds that both have played.
fn slot_rivals(
    state: &State,
    entry: &Entry,
    rounds: &[&DrawResult],
    rules: &Rules,
    has_lost: bool,
) -> Vec<DecidedBy> {
    let against = |rival: &Entry| {
        let lead = |theirs: &DrawResult| {
            let own = rounds
                .iter()
                .find(|own| own.draw == theirs.draw && !theirs.holders.contains(&rival.id))?;
            Some(own.measured.score.total - theirs.measured.score.total)
        };
        let leads: Vec<_> = rival.results.iter().filter_map(lead).collect();
        let gain = (!leads.is_empty()).then(|| leads.iter().sum::<f64>() / leads.len() as f64)?;
        // A co-champion may trail the leader. A rival that is further ahead has left for another reason.
        let needed = if has_lost || gain >= 0.0 {
            0.0
        } else {
            -rules.slot.tie_gap
        };
        (has_lost || gain >= needed).then_some(DecidedBy {
            over: Over::SlotRival,
            uid: Some(rival.commitment.uid),
            gain,
            se: None,
            needed,
        })
    };
    state
        .entries
        .values()
        .filter(|rival| rival.id != entry.id)
        .filter_map(against)
        .collect()
}
