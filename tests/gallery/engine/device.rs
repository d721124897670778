//! The one device that the engine pretends to have. Its answers take real time, or recorded time.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

/// Set if the harness runs under `fast_forward.c`.
const CLOCK_VARIABLE: &str = "FAST_FORWARD_FILE";
const TIMINGS_VARIABLE: &str = "RECORDED_TIMINGS";

pub enum Device {
    Live {
        free_at: Instant,
    },
    Recorded {
        clock: File,
        /// How long each answer of a real run took, by the pace in milliseconds.
        timings_us: HashMap<String, Vec<u64>>,
        answered: usize,
    },
}

impl Device {
    pub fn open() -> io::Result<Self> {
        let Some(clock) = env::var_os(CLOCK_VARIABLE) else {
            return Ok(Self::Live {
                free_at: Instant::now(),
            });
        };
        let timings = env::var(TIMINGS_VARIABLE).map_err(io::Error::other)?;
        Ok(Self::Recorded {
            clock: File::options().write(true).open(clock)?,
            timings_us: serde_json::from_slice(&std::fs::read(timings)?)?,
            answered: 0,
        })
    }

    /// Books the device for one answer, and gives the moment at which that answer is due.
    pub fn reserve(&mut self, pace_ms: f64) -> io::Result<Instant> {
        match self {
            Self::Live { free_at } => {
                *free_at = Instant::now().max(*free_at) + Duration::from_secs_f64(pace_ms / 1e3);
                Ok(*free_at)
            }
            Self::Recorded {
                clock,
                timings_us,
                answered,
            } => {
                let Some(timings_us) = timings_us.get(&pace_ms.to_string()) else {
                    panic!("no timings are recorded at a pace of {pace_ms} ms");
                };
                // Each recorded microsecond passes as a millisecond, so real time hardly counts.
                let skipped_ms = timings_us[*answered % timings_us.len()];
                *answered += 1;
                clock.set_len(clock.metadata()?.len() + skipped_ms)?;
                Ok(Instant::now())
            }
        }
    }
}
