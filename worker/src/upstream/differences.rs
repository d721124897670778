//! Where a shadow worker's scores and decisions differ from those in upstream's state files.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use reax_rules::model::{DrawNumber, Entry, Stage};
use reax_rules::{Competition, ModelRef, Rules, State, engine};
use serde::Serialize;

/// In points. On the same items only rounding and the options of capped questions differ.
const SAME_ITEMS_TOLERANCE: f64 = 1.0;
/// Standard errors of the difference of two draws.
const OTHER_ITEMS_SE: f64 = 3.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ShadowReport {
    /// Entries that both workers have decided.
    pub compared: usize,
    /// Those that either has yet to decide.
    pub waiting: usize,
    /// Every pair of scores, whether or not they differ.
    pub scores: Vec<Scores>,
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    pub uid: u16,
    pub submission: String,
    pub ours: f64,
    pub upstream: f64,
    pub on_same_items: bool,
    pub tolerance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub track: Competition,
    pub uid: u16,
    pub submission: String,
    /// `decision` or `score`.
    pub what: &'static str,
    pub ours: String,
    pub upstream: String,
}

/// What one worker has made of an entry.
struct Side {
    track: Competition,
    uid: u16,
    /// `None` while it waits.
    decision: Option<&'static str>,
    score: Option<f64>,
    /// How far a score on other items may be from it. `None` if it was imported, not measured.
    tolerance: Option<f64>,
}

/// `rescored` has our score and upstream's on upstream's very items, for the models that have one.
pub fn compare(
    ours: &State,
    upstream: &State,
    rescored: &HashMap<ModelRef, (f64, f64)>,
    rules: &Rules,
) -> ShadowReport {
    let mut report = ShadowReport::default();
    let theirs = sides(upstream, rules);
    let own = sides(ours, rules);
    report.waiting = theirs
        .iter()
        .filter(|(key, side)| !own.contains_key(key) && side.decision != Some("withdrawn"))
        .count();
    for (key, side) in own {
        let other = theirs.get(&key);
        let (_, submission) = key;
        let Side { track, uid, .. } = side;
        let mut differ = |what, ours: String, upstream: String| {
            let submission = submission.clone();
            report.differences.push(Difference {
                track,
                uid,
                submission,
                what,
                ours,
                upstream,
            });
        };
        match side.decision.zip(other.and_then(|other| other.decision)) {
            None => report.waiting += usize::from(side.decision != Some("withdrawn")),
            Some((ours, upstream)) => {
                report.compared += 1;
                if ours != upstream {
                    differ("decision", ours.into(), upstream.into());
                }
            }
        }
        let same = submission
            .parse()
            .ok()
            .and_then(|model| rescored.get(&model));
        let apart = || Some(((side.score?, other?.score?), side.tolerance?));
        let pair = same
            .map(|&pair| (pair, SAME_ITEMS_TOLERANCE))
            .or_else(apart);
        if let Some(((ours, upstream), tolerance)) = pair {
            if (ours - upstream).abs() > tolerance {
                differ("score", format!("{ours:.3}"), format!("{upstream:.3}"));
            }
            let on_same_items = same.is_some();
            report.scores.push(Scores {
                uid,
                submission,
                ours,
                upstream,
                on_same_items,
                tolerance,
            });
        }
    }
    report
}

/// The newest entry of each hotkey and submission.
fn sides(state: &State, rules: &Rules) -> BTreeMap<(String, String), Side> {
    let models = state.model.entries.values().map(|entry| {
        let commitment = &entry.commitment;
        (
            (
                commitment.hotkey.as_str().into(),
                commitment.model.to_string(),
            ),
            model(entry),
        )
    });
    let margin = rules
        .engine
        .live_track()
        .map_or(0.0, |track| track.margin());
    let engines = state.engine.entries.values().map(|entry| {
        let submission = format!("sha256:{}", entry.digest().as_str());
        (
            (entry.commitment.hotkey.as_str().into(), submission),
            engine(entry, margin),
        )
    });
    models.chain(engines).collect()
}

fn model(entry: &Entry) -> Side {
    let decision = match entry.stage {
        Stage::Queued | Stage::CloseCall => None,
        Stage::PendingConfirm { .. } => Some("passed"),
        Stage::Confirmed { .. } => Some("confirmed"),
        Stage::Champion => Some("champion"),
        Stage::FormerChampion => Some("former_champion"),
        Stage::NotBetter { .. } => Some("not_better"),
        Stage::Rejected { .. } => Some("rejected"),
        Stage::Withdrawn => Some("withdrawn"),
    };
    let latest = entry.results.last();
    let se = entry
        .results
        .iter()
        .rev()
        .find_map(|result| result.measured.over_base)
        .map_or(1.0, |gain| gain.se);
    let tolerance = (OTHER_ITEMS_SE * 2f64.sqrt() * se).max(SAME_ITEMS_TOLERANCE);
    Side {
        track: Competition::Generalist,
        uid: entry.commitment.uid,
        decision,
        score: latest.map(|result| result.measured.score.total),
        tolerance: latest
            .filter(|result| result.draw != DrawNumber::UPSTREAM)
            .map(|_| tolerance),
    }
}

fn engine(entry: &engine::Entry, margin: f64) -> Side {
    use engine::Stage::*;
    let decision = match entry.stage {
        Queued => None,
        Measured => Some("not_better"),
        Contending { .. } => Some("passed"),
        Confirmed { .. } => Some("confirmed"),
        Champion => Some("champion"),
        Invalid { .. } => Some("invalid"),
        NotOwner { .. } | OverLimit { .. } | Rejected { .. } | Copy { .. } => Some("rejected"),
        Withdrawn => Some("withdrawn"),
    };
    let score = entry.scores().last();
    let is_measured = entry
        .measurements
        .last()
        .is_some_and(|measurement| measurement.session > 0);
    let tolerance = score.filter(|_| is_measured).map(|score| score * margin);
    Side {
        track: Competition::Engine,
        uid: entry.commitment.uid,
        decision,
        score,
        tolerance,
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            uid,
            submission,
            what,
            ours,
            upstream,
            ..
        } = self;
        write!(
            f,
            "UID {uid} ({submission}): our {what} is {ours}, upstream's {upstream}"
        )
    }
}
