//! The messages that say where an engine entry stands and what just happened to it.

use jiff::Timestamp;
use reax_rules::engine::{Entry, EntryId, Event, Stage, Stall, quoted};
use reax_rules::{Rules, engine};

use super::queue::EngineWait;
use crate::reviews::engine_stall_message;
use crate::time::minute;

/// Its status, and the detail.
pub fn standing(
    competition: &engine::State,
    entry: &Entry,
    rules: &Rules,
    now: Timestamp,
) -> (&'static str, String) {
    let failure = entry.failures.last().map_or("", String::as_str);
    let held = format!(
        "{} tries failed for an unknown cause: {failure}",
        entry.failures.len()
    );
    match &entry.stage {
        Stage::Invalid { reason } => ("invalid", reason.clone()),
        Stage::NotOwner { reason } => ("not_owner", reason.clone()),
        Stage::OverLimit { reason } | Stage::Rejected { reason } => ("rejected", reason.clone()),
        Stage::Copy { reason } => ("copy", reason.clone()),
        Stage::Withdrawn => ("withdrawn", String::new()),
        Stage::Champion if entry.is_suspended(&rules.engine.title) => {
            ("champion", engine_stall_message(entry, Stall::Suspended))
        }
        Stage::Champion if entry.is_held => ("champion", format!("awaiting review; {held}")),
        Stage::Champion => ("champion", String::new()),
        _ if entry.is_held => ("awaiting_review", held),
        Stage::Confirmed { slot } => ("confirmed", format!("its slot is {}", minute(*slot))),
        Stage::Contending { .. } => ("pending_confirm", "it needs a confirming session".into()),
        Stage::Measured => {
            let is_former = competition
                .former_champions()
                .any(|(_, former)| former.id == entry.id);
            let track = rules.engine.live_track();
            let obstacle = track.and_then(|track| {
                competition
                    .obstacle(entry, track, now)
                    .map(|reason| reason.text)
            });
            let detail = obstacle.unwrap_or_else(|| "a rival is ahead of it".into());
            (
                if is_former {
                    "former_champion"
                } else {
                    "not_better"
                },
                detail,
            )
        }
        Stage::Queued => waiting(competition, entry, rules, now),
    }
}

fn waiting(
    competition: &engine::State,
    entry: &Entry,
    rules: &Rules,
    now: Timestamp,
) -> (&'static str, String) {
    let session = competition
        .session
        .as_ref()
        .filter(|session| session.entry == entry.id);
    if let Some(until) = competition.paused_until(&entry.commitment.hotkey, now) {
        (
            "paused",
            format!("for copy strikes, until {}", minute(until)),
        )
    } else if let Some(retry_at) = entry.retry_at.filter(|&retry_at| now < retry_at) {
        let failure = entry
            .failures
            .last()
            .map(|why| format!("; an earlier one failed: {why}"));
        (
            "queued",
            format!(
                "its next try is at {}{}",
                minute(retry_at),
                failure.unwrap_or_default()
            ),
        )
    } else if entry.copies.is_none() {
        ("queued", "its image has not been screened yet".into())
    } else if rules.engine.title.requires_review && !entry.is_reviewed {
        ("awaiting_review", findings(competition, entry))
    } else if let Some(parent) = competition.unscored_parent(entry, now) {
        (
            "queued",
            format!(
                "its parent, UID {}, has no score yet",
                parent.commitment.uid
            ),
        )
    } else if let Some(session) = session {
        ("measuring", format!("in session {}", session.number))
    } else {
        ("queued", "waiting for its turn in a batch".into())
    }
}

/// `turn` is its place in the queue and what it waits for, if it waits for a session.
pub fn next(
    entry: &Entry,
    turn: Option<(usize, EngineWait)>,
    rules: &Rules,
    now: Timestamp,
) -> String {
    let slot = |from| minute(rules.engine.title.slot_from(from));
    match (turn, &entry.stage) {
        (Some((place, EngineWait::Session(from))), _) => format!(
            "It is number {place} in the queue. Its session can start from {}. With {} sessions over every bar, it can be crowned on {}.",
            minute(from),
            rules.engine.title.sessions,
            slot(from)
        ),
        (Some((_, EngineWait::Parent)), _) => "It joins the queue once its parent has a score, or cannot get one.".into(),
        (Some((_, EngineWait::Review)), _) => "The owner reviews the image, and the next batch then measures it.".into(),
        (_, Stage::Confirmed { slot }) => format!("It is crowned on {}, if it is still over every bar.", minute(*slot)),
        (_, Stage::Champion) => format!("It is measured beside each rival. The title can next change on {}.", slot(now)),
        (_, Stage::Measured) => "It contends again if the bar falls under its scores. Otherwise, commit a new image.".into(),
        (_, Stage::NotOwner { .. }) => {
            "Build an image whose label ai.reax.engine.hotkey is the committing hotkey, and commit that.".into()
        }
        _ => "Nothing. To try again, commit a new image.".into(),
    }
}

/// What a reviewer should look at.
fn findings(competition: &engine::State, entry: &Entry) -> String {
    let reuse = entry.detected().map(|reuse| {
        let example = reuse
            .examples
            .first()
            .map_or(String::new(), |path| quoted(path));
        let origin = name(competition, reuse.origin);
        format!(
            "undeclared files of {origin}: {}, such as {example}",
            reuse.files
        )
    });
    let flagged = entry
        .screened
        .iter()
        .flat_map(|screened| screened.notes.review.clone());
    let defect = entry
        .copies
        .as_ref()
        .and_then(|copies| copies.defect.clone());
    let findings: Vec<_> = reuse.chain(flagged).chain(defect).collect();
    if findings.is_empty() {
        "the screen found nothing".into()
    } else {
        findings.join("; ")
    }
}

fn name(competition: &engine::State, id: EntryId) -> String {
    let named = |entry: &Entry| {
        format!(
            "UID {} ({:.12})",
            entry.commitment.uid,
            entry.digest().as_str()
        )
    };
    competition.entries.get(&id).map(named).unwrap_or_default()
}

/// `competition` is the state just after the event.
pub fn engine_log_line(competition: &engine::State, event: &Event) -> Option<String> {
    let (entry, what) = match event {
        Event::SetupChanged(setup) => {
            return Some(format!(
                "engine track {}: results count from here",
                setup.track
            ));
        }
        Event::BatchOpened {
            batch,
            daily,
            members,
            ..
        } => {
            let kind = if daily.is_some() {
                "daily engine batch"
            } else {
                "engine batch"
            };
            return Some(format!("{kind} {batch} opens; entries: {}", members.len()));
        }
        Event::BatchClosed => {
            let batch = competition.receipts.last()?;
            let number = batch.number;
            let sessions = batch.measured.len();
            return Some(format!(
                "engine batch {number} is done; sessions: {sessions}"
            ));
        }
        Event::Committed {
            entry, commitment, ..
        } => (entry, format!("commits {}", commitment.image)),
        Event::Recommitted { entry, image, .. } => (entry, format!("commits {image} again")),
        Event::ChangeConfirmed(_) => {
            let (reign, _) = competition.champion()?;
            (
                &reign.entry,
                "may lose its title to the changed track".into(),
            )
        }
        Event::Reinstated { entry } => (entry, "is reinstated".into()),
        Event::Rewritten { .. }
        | Event::LinesInherited { .. }
        | Event::SetupRehashed(_)
        | Event::SeedNamed(_)
        | Event::Seeded(_) => {
            return None;
        }
        Event::Left { entry, .. } => (entry, "is no longer committed".into()),
        Event::CopiesChecked { entry, .. } => {
            let findings = findings(competition, competition.entries.get(entry)?);
            (entry, format!("is screened: {findings}"))
        }
        Event::Reviewed { entry } => (entry, "has passed its review".into()),
        Event::Unrelated { entry, origins } => (
            entry,
            format!("has detected parents dismissed: {}", origins.len()),
        ),
        Event::OverLimit { entry, reason, .. } | Event::Rejected { entry, reason } => {
            (entry, format!("is rejected: {reason}"))
        }
        Event::Refused { entry, reason } | Event::Invalid { entry, reason, .. } => {
            (entry, format!("is invalid: {reason}"))
        }
        Event::NotOwner { entry, reason } => (entry, format!("is not the owner: {reason}")),
        Event::Struck {
            entry,
            reason,
            pause,
        } => {
            let pause =
                pause.map(|pause| format!("; its hotkey is paused until {}", minute(pause.until)));
            (
                entry,
                format!("is a copy: {reason}{}", pause.unwrap_or_default()),
            )
        }
        Event::Failed { entry, reason, .. } => (entry, format!("loses a try: {reason}")),
        Event::Missed { entry } => (entry, "misses a session".into()),
        Event::SetAside { entry } => (entry, "is no bar until it can be measured again".into()),
        Event::Held { entry } => (entry, "awaits review after its failures".into()),
        Event::Released { entry } => (entry, "gets its tries back".into()),
        Event::HostFailed { entry, retry_at } => (
            entry,
            format!("waits until {} after a host fault", minute(*retry_at)),
        ),
        Event::SessionOpened { session, entry } => (entry, format!("begins session {session}")),
        Event::ParentBegun { parent } => (parent, "is measured beside its child".into()),
        Event::SessionClosed { entry, measurement } => match measurement.score() {
            Some(score) => (entry, format!("scores {score:.4}")),
            None => (
                entry,
                format!("fails its session: {}", measurement.reason.as_ref()?),
            ),
        },
        Event::SessionDropped { entry } => (entry, "waits for a new session".into()),
        Event::Contending { entry } => (entry, "is over every bar".into()),
        Event::Confirmed { entry, slot } => (entry, format!("is confirmed for {}", minute(*slot))),
        Event::Dropped { entry, reason, .. } => (entry, format!("no longer challenges: {reason}")),
        Event::Crowned { entry, score, .. } => (entry, format!("is crowned at {score:.4}")),
        Event::Vacated { entry, .. } => (entry, "vacates the title".into()),
        Event::SessionVoided { entry, session } => (entry, format!("loses session {session}")),
        Event::Requeued { entry } => (entry, "is queued again".into()),
        Event::StrikeLifted { entry, .. } => (entry, "no longer has its strike".into()),
        Event::SlotReopened => match competition.champion() {
            Some((reign, _)) => (&reign.entry, "has the title back".into()),
            None => return Some("the engine title is vacant again".into()),
        },
        Event::Inherited { .. } | Event::Screened { .. } | Event::PartMeasured(_) => return None,
        Event::GateFailed { .. } | Event::ParentEnded(_) => return None,
    };
    Some(format!("engine of {} {what}", name(competition, *entry)))
}
