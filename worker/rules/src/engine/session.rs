//! One session: a run for each declared model, then the parents' runs, then the verdict.

use jiff::Timestamp;

use super::bars::{self, champion_bar, parent_lines};
use super::entry::{Entry, EntryId, Measurement, ParentRun, Part, Stage};
use super::event::Event;
use super::measurement::score::{Estimate, Verdict};
use super::measurement::track::{Params, Track};
use super::outcome::Run;
use super::settings::{ActiveRules, TitleRules};
use super::state::{Session, State};

enum Next {
    Run(Run),
    BeginParent(EntryId),
    EndParent(ParentRun),
    Close,
    Drop,
}

pub(super) fn next_run(state: &State, rules: &ActiveRules, at: Timestamp) -> Option<Run> {
    let (session, entry) = state.open_session()?;
    match next(state, session, entry, rules, at) {
        Next::Run(run) if state.may_try(entry, at) => Some(run),
        _ => None,
    }
}

pub(super) fn step(state: &State, rules: &ActiveRules, at: Timestamp, block: u64) -> Option<Event> {
    let (session, entry) = state.open_session()?;
    Some(match next(state, session, entry, rules, at) {
        Next::Run(_) => return None,
        Next::BeginParent(parent) => Event::ParentBegun { parent },
        Next::EndParent(run) => Event::ParentEnded(run),
        Next::Drop => Event::SessionDropped { entry: entry.id },
        Next::Close => Event::SessionClosed {
            entry: entry.id,
            measurement: measurement(session, rules.track, block),
        },
    })
}

/// Each of the two engines has the model's budget. Further pairs and a control get as much again, and
/// the reference's starts lie outside it.
pub(super) fn limit_s(run: &Run, track: &Track) -> u32 {
    let model = track.models.iter().find(|model| model.name == run.model);
    model.map_or(0, |model| {
        let params = &model.params;
        let each_s = 2.0 * params.eval_budget_s + params.start_timeout_s + Params::HOLDOUT_S;
        (2.0 * each_s).ceil() as u32
    })
}

impl Session {
    /// The host faults in a row that end it. An entry that was stalled before gets one try.
    pub(super) fn void_limit(&self, entry: &Entry, rules: &TitleRules) -> usize {
        let earlier = entry.host_failures().saturating_sub(self.host_failures);
        match self.parts.is_empty() && earlier >= rules.void_limit {
            true => 1,
            false => rules.void_limit,
        }
    }
}

impl State {
    fn open_session(&self) -> Option<(&Session, &Entry)> {
        let session = self.session.as_ref()?;
        Some((session, self.entries.get(&session.entry)?))
    }

    /// The scores that decide something for an entry. Near one, more pairs are timed.
    pub fn deciding_scores(&self, entry: &Entry, track: &Track) -> Vec<f64> {
        let lines = parent_lines(self, entry, &[], track)
            .into_iter()
            .map(|line| line.score);
        let bars = lines.take(1).chain([champion_bar(self, track)]);
        bars.filter(|_| entry.stage != Stage::Champion)
            .chain([track.min_score()])
            .collect()
    }
}

fn next(
    state: &State,
    session: &Session,
    entry: &Entry,
    rules: &ActiveRules,
    at: Timestamp,
) -> Next {
    let run = |entry, model: &String, is_repeat| {
        Next::Run(Run {
            session: session.number,
            entry,
            model: model.clone(),
            is_repeat,
        })
    };
    let lacks = |parts: &[Part], model: &String| parts.iter().all(|part| part.model != *model);
    let is_paused = state.paused_until(&entry.commitment.hotkey, at).is_some();
    let is_void = session.host_failures >= session.void_limit(entry, rules.title);
    // The child has just run, so a parent that voids a second session is failing alone.
    let has_lost_run = entry
        .outage
        .is_some_and(|outage| outage.has_lost_parent_run);
    let lost_parent = (session.parent.iter())
        .filter_map(|(parent, _)| state.entries.get(parent))
        .find(|parent| is_void && has_lost_run || !state.may_run_as_parent(parent, rules.title));
    if session.invalid.is_some() {
        Next::Close
    } else if let Some(parent) = lost_parent {
        Next::EndParent(ParentRun {
            parent: parent.id,
            score: None,
        })
    } else if is_void || is_paused && entry.stage != Stage::Champion {
        Next::Drop
    } else if let Some((parent, parts)) = &session.parent {
        // On its child's models. One that it does not declare counts as 1, as ever.
        let served = state.entries.get(parent).map_or(&[][..], Entry::declared);
        match entry
            .declared()
            .iter()
            .find(|model| served.contains(model) && lacks(parts, model))
        {
            Some(model) => run(*parent, model, false),
            None => Next::EndParent(ParentRun {
                parent: *parent,
                score: Some(whole(parts).score),
            }),
        }
    } else if let Some(model) = entry
        .declared()
        .iter()
        .find(|model| lacks(&session.parts, model))
    {
        run(entry.id, model, false)
    } else if let Some(part) = repeat(state, session, entry, rules.track) {
        run(entry.id, &part.model, true)
    } else {
        parent_to_run(state, session, entry, rules).map_or(Next::Close, Next::BeginParent)
    }
}

fn whole(parts: &[Part]) -> Estimate {
    Estimate::weighted(
        &parts
            .iter()
            .map(|part| (part.weight, &part.ratios))
            .collect::<Vec<_>>(),
    )
}

/// If a composite's interval straddles a bar, the model that widens it most gets one more run.
fn repeat<'a>(
    state: &State,
    session: &'a Session,
    entry: &Entry,
    track: &Track,
) -> Option<&'a Part> {
    let may_repeat = session.parts.len() > 1 && !session.has_repeated;
    let spread = |part: &Part| part.weight.powi(2) * part.ratios.variance();
    let noisiest = session
        .parts
        .iter()
        .max_by(|a, b| spread(a).total_cmp(&spread(b)))?;
    (may_repeat
        && session.parent_runs.is_empty()
        && noisiest.ratios.0.len() == Params::PAIRS
        && whole(&session.parts).straddles(&state.deciding_scores(entry, track)))
    .then_some(noisiest)
}

/// A child that clears the champion's bar, but not a parent's stored line by the margin, has that
/// parent measured straight after it. The highest line goes first.
fn parent_to_run(
    state: &State,
    session: &Session,
    entry: &Entry,
    rules: &ActiveRules,
) -> Option<EntryId> {
    let score = whole(&session.parts).score;
    let lines = parent_lines(state, entry, &session.parent_runs, rules.track);
    let has_lost = score < champion_bar(state, rules.track)
        || lines.iter().any(|line| line.was_run && score < line.score);
    let is_spent = state.batch.as_ref()?.parent_runs >= rules.title.parent_runs;
    if entry.stage == Stage::Champion || has_lost || is_spent {
        return None;
    }
    let is_close = |line: &&bars::Line| score < line.score * (1.0 + rules.track.margin());
    lines
        .iter()
        .filter(is_close)
        .find(|line| !line.was_run && state.may_run_as_parent(line.parent, rules.title))
        .map(|line| line.parent.id)
}

fn measurement(session: &Session, track: &Track, block: u64) -> Measurement {
    let estimate = session.invalid.is_none().then(|| whole(&session.parts));
    let verdict = match estimate {
        None => Verdict::Invalid,
        Some(estimate) if estimate.score >= track.min_score() => Verdict::Valid,
        Some(_) => Verdict::NoGain,
    };
    Measurement {
        session: session.number,
        at: session.last_run,
        block,
        verdict,
        estimate,
        reason: session.invalid.clone(),
        parts: session.parts.clone(),
        parent_runs: session.parent_runs.clone(),
    }
}
