//! The worker's time of day. It runs on steadily when the system's clock jumps, and the demo and the
//! tests can move it forward.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};

/// A smaller step of the system's clock is followed at once.
const STEP: SignedDuration = SignedDuration::from_mins(1);
/// How far a finalised block's time may be from a clock that it confirms.
const BLOCK_AGE: SignedDuration = SignedDuration::from_mins(10);
const ACCEPT_JUMP_AFTER: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, thiserror::Error)]
#[error(
    "the system's clock has jumped by about {minutes:+} minutes; the worker goes on when it is back, \
     when the chain agrees with it, or after an hour in which the chain has no say"
)]
pub struct Jump {
    minutes: i64,
}

/// Its clones share one time.
#[derive(Clone, Debug)]
pub struct Clock(Arc<Mutex<Setting>>);

#[derive(Debug)]
struct Setting {
    boot: Timestamp,
    skipped: SignedDuration,
    /// The uptime at which a jump was first seen.
    jumped: Option<SignedDuration>,
    /// A time that the clock may not be before, and the uptime at which that was set.
    floor: Option<(Timestamp, SignedDuration)>,
    is_stopped: bool,
}

impl Default for Clock {
    fn default() -> Self {
        let boot = Timestamp::now() - uptime();
        Self(Arc::new(Mutex::new(Setting {
            boot,
            skipped: SignedDuration::ZERO,
            jumped: None,
            floor: None,
            is_stopped: false,
        })))
    }
}

impl Clock {
    /// A clock that moves only when it skips, so that a simulation can be replayed.
    pub fn stopped(time: Timestamp) -> Self {
        let clock = Self::default();
        let mut setting = clock.setting();
        setting.boot = time;
        setting.is_stopped = true;
        drop(setting);
        clock
    }

    /// A clock that can skip this much before it is ahead of other machines.
    pub fn behind(time: SignedDuration) -> Self {
        let clock = Self::default();
        clock.setting().skipped = -time;
        clock
    }

    /// What the system's clock shows.
    pub fn system(&self) -> Timestamp {
        let setting = self.setting();
        match setting.is_stopped {
            true => setting.boot,
            false => Timestamp::now(),
        }
    }

    fn uptime(&self) -> SignedDuration {
        match self.setting().is_stopped {
            true => SignedDuration::ZERO,
            false => uptime(),
        }
    }

    /// While the system's clock is behind a floor, this one runs at half speed from that floor.
    pub fn now(&self) -> Timestamp {
        let floor = self.setting().floor;
        let slowed = floor.map(|(time, since)| time + (self.uptime() - since) / 2);
        self.without_floor().max(slowed.unwrap_or(Timestamp::MIN))
    }

    pub fn without_floor(&self) -> Timestamp {
        let unskipped = self.unskipped();
        unskipped + self.setting().skipped
    }

    /// Keeps the clock from going back behind `time`.
    pub fn set_floor(&self, time: Timestamp) {
        let uptime = self.uptime();
        self.setting().floor = Some((time, uptime));
    }

    pub fn remove_floor(&self) {
        self.setting().floor = None;
    }

    /// The time that other machines have, which no skip moves.
    pub fn unskipped(&self) -> Timestamp {
        let uptime = self.uptime();
        self.setting().boot + uptime
    }

    /// Skips to just after `time`, unless that has passed.
    pub fn skip_to(&self, time: Timestamp) {
        let ahead_s = time.as_second() + 1 - self.without_floor().as_second();
        self.setting().skipped += SignedDuration::from_secs(ahead_s.max(0));
    }

    /// Takes the system's time, unless it has jumped and nothing confirms the jump.
    pub fn follow_system(&self, block_time: Option<Timestamp>) -> Result<(), Jump> {
        let system = self.system();
        let uptime = self.uptime();
        self.setting().follow(system, uptime, block_time)
    }

    fn setting(&self) -> MutexGuard<'_, Setting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Setting {
    fn follow(
        &mut self,
        system: Timestamp,
        uptime: SignedDuration,
        block_time: Option<Timestamp>,
    ) -> Result<(), Jump> {
        let ours = self.boot + uptime;
        let off_chain = |time: Timestamp| block_time.map(|block| block.duration_since(time).abs());
        let agrees = |time, other| {
            off_chain(time) < off_chain(other).map(|distance| distance.min(BLOCK_AGE))
        };
        let step = system.duration_since(ours);
        let since = *self.jumped.get_or_insert(uptime);
        let has_lasted = uptime - since >= ACCEPT_JUMP_AFTER && !agrees(ours, system);
        if step.abs() > STEP && !agrees(system, ours) && !has_lasted {
            return Err(Jump {
                minutes: (step.as_secs_f64() / 60.0).round() as i64,
            });
        }
        self.boot = system - uptime;
        self.jumped = None;
        Ok(())
    }
}

/// Unlike `Instant`, it counts the time that the machine was suspended. It asks libc, as
/// `Timestamp::now` does, so that a preloaded clock moves both: rustix would bypass it.
fn uptime() -> SignedDuration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`, and Linux has this clock since 2.6.39.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    SignedDuration::new(time.tv_sec, time.tv_nsec as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_is_believed_only_if_the_chain_agrees_or_it_lasts_an_hour() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let follows = |steps: &[(i64, i64, Option<i64>)]| {
            let mut setting = Setting {
                boot: time(0),
                skipped: SignedDuration::ZERO,
                jumped: None,
                floor: None,
                is_stopped: false,
            };
            let follow = |&(system, uptime, block): &(_, _, Option<_>)| {
                setting
                    .follow(
                        time(system),
                        SignedDuration::from_secs(uptime),
                        block.map(time),
                    )
                    .is_ok()
            };
            steps.iter().map(follow).collect::<Vec<_>>()
        };
        assert_eq!(follows(&[(150, 100, None), (300, 200, None)]), [true, true]);
        assert_eq!(
            follows(&[(9000, 100, Some(70)), (9000, 100, Some(8970))]),
            [false, true]
        );
        assert_eq!(
            follows(&[(9000, 0, None), (19_000, 10_000, Some(9970))]),
            [false, false]
        );
        assert_eq!(
            follows(&[(-9000, 0, None), (-5401, 3599, None), (-5400, 3600, None)]),
            [false, false, true]
        );
        assert_eq!(
            follows(&[(9000, 0, None), (10, 10, None), (20_000, 4000, None)]),
            [false, true, false]
        );
    }
}
