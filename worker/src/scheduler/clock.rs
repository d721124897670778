//! Decides what a clock means that is behind the worker's records: it is wrong now, or it was ahead then.

use jiff::{SignedDuration, Timestamp};
use reax_rules::{Outcome, Slip};
use reax_store::notes::{ConfirmedTime, TimesSeen};
use reax_store::{Journal, LogEntry, Private, Store, StoreError};

use super::blocked::Cause;
use super::context::Context;
use super::decisions::commit_outcome;
use crate::chain::Snapshot;

/// How old the noted time may get.
const NOTE_EVERY: SignedDuration = SignedDuration::from_mins(10);
/// Up to this size, a step back is only waited out, and a step forward is no leap.
const SMALL_STEP: SignedDuration = SignedDuration::from_hours(1);
/// A longer step back that nothing confirms stops the worker, since it could not be waited out.
const LONGEST_SLOWED: SignedDuration = SignedDuration::from_hours(14 * 24);

/// Call it before anything is logged at the system's time `now`.
pub fn note_time(journal: &mut Journal, now: Timestamp) -> Result<(), StoreError> {
    let noted = journal.store().note::<TimesSeen>("")?;
    if noted
        .as_ref()
        .is_some_and(|seen| now.duration_since(seen.latest) < NOTE_EVERY)
    {
        return Ok(());
    }
    let log = journal.log()?;
    let before = match log.head().length {
        0 => now,
        _ => log.latest_time(),
    };
    let mut seen = noted.unwrap_or(TimesSeen::starting(before));
    if now.duration_since(seen.latest) > SMALL_STEP {
        seen.leaps.push((seen.latest, now));
    }
    seen.latest = seen.latest.max(now);
    // Once the clock has run for as long as it has leapt, a return proves nothing.
    seen.leaps
        .retain(|&(from, to)| now.duration_since(to) < to.duration_since(from));
    journal.commit(Private::set_note("", &seen))
}

/// The start of the leap that a clock has taken back, if it shows `now`. A clock that fails has no reason to
/// land just there.
fn undone_leap(seen: &TimesSeen, now: Timestamp) -> Option<Timestamp> {
    let is_undone = |&&(from, to): &&(Timestamp, Timestamp)| {
        from <= now && now.duration_since(from) < to.duration_since(now)
    };
    seen.leaps.iter().find(is_undone).map(|(from, _)| *from)
}

fn times_seen(store: &Store) -> Result<TimesSeen, StoreError> {
    let seen = store.note("")?;
    Ok(seen.unwrap_or(TimesSeen::starting(Timestamp::MIN)))
}

/// Takes the system's time, unless it has jumped while the worker ran and nothing confirms the jump.
pub fn follow_system_clock(context: &Context, block_time: Option<Timestamp>) -> Result<(), Cause> {
    let system = context.clock.system();
    let is_vouched_for = undone_leap(&times_seen(context.store())?, system).is_some()
        || is_confirmed_by_owner(context.store(), system)?;
    let witness = block_time.or(is_vouched_for.then_some(system));
    context.clock.follow_system(witness)?;
    let reached = context.clock.unskipped().min(context.clock.without_floor());
    Ok(note_time(&mut context.journal(), reached)?)
}

fn is_confirmed_by_owner(store: &Store, now: Timestamp) -> Result<bool, StoreError> {
    let confirmed = store.note("")?;
    Ok(confirmed.is_some_and(|ConfirmedTime(time)| time.duration_since(now) < NOTE_EVERY))
}

/// Afterwards the worker's time is not before any time in its log.
pub fn check_clock(context: &Context, snapshot: &Snapshot) -> Result<(), Cause> {
    let now = context.clock.without_floor();
    let seen = times_seen(context.store())?;
    let logged = context.journal().log()?.latest_time();
    let latest = logged.max(seen.latest);
    let step = latest.duration_since(now);
    let leap = undone_leap(&seen, now);
    let is_right = leap.is_some()
        || snapshot.confirms(now, &context.config().chain)
        || is_confirmed_by_owner(context.store(), now)?;
    if step > SMALL_STEP && is_right {
        set_back(context, latest, now, leap)?;
    } else if step > LONGEST_SLOWED {
        return Err(Cause::ClockBehind(latest));
    } else if context.clock.now() < logged {
        if step > SMALL_STEP {
            let cause = Cause::ClockBehind(latest);
            tracing::warn!("{cause}; until then the worker's time runs at half speed");
        }
        context.clock.set_floor(logged);
    }
    if context.store().note::<ConfirmedTime>("")?.is_some() {
        let used = Private::remove_note::<ConfirmedTime>("");
        context.commit(used)?;
    }
    Ok(())
}

fn set_back(
    context: &Context,
    from: Timestamp,
    now: Timestamp,
    leap: Option<Timestamp>,
) -> Result<(), StoreError> {
    if context.journal().log()?.latest_time() > now {
        let logged = last_logged_until(context.store(), now)?;
        let not_before = logged.max(leap).unwrap_or(Timestamp::MIN);
        commit_outcome(
            &mut context.journal(),
            &context.config(),
            &Outcome::Slip(Slip::Clock { from, not_before }),
            now,
            Private::Nothing,
        )?;
    }
    context.clock.remove_floor();
    // An edit that was logged under the wrong clock has not started yet.
    context.announce_rulebook()?;
    let seen = TimesSeen::starting(now);
    context.commit(Private::set_note("", &seen))
}

fn last_logged_until(store: &Store, end: Timestamp) -> Result<Option<Timestamp>, StoreError> {
    let mut last = None;
    store.read_log(0, |line| {
        let at = LogEntry::of_line(line)?.at;
        last = last.max((at <= end).then_some(at));
        Ok::<_, StoreError>(())
    })?;
    Ok(last)
}
