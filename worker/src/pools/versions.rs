//! The pool's versions: where each one's files lie, its stored draws, and how long it will last.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use reax_rules::{DrawNumber, PACE_WINDOW_S, Rules, State};
use sealed_pools::{Draw, DrawSeed, Pool, PoolError, PoolPaths};
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::jobs::model::runner::Questions;
use crate::store::notes::Note;
use crate::store::{DrawRecord, Store, StoreError};

const WARNING_DAYS: f64 = 7.0;
const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Pool(#[from] PoolError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{dir} was activated as pool version {wanted:?}, and now holds {found:?}")]
    OtherVersion {
        dir: PathBuf,
        wanted: String,
        found: String,
    },
}

/// Where an activated version lies; relative to the config if it is in that folder.
#[derive(Serialize, Deserialize)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn of(dir: &Path, config: &Config) -> Self {
        Self(dir.strip_prefix(&config.dir).unwrap_or(dir).into())
    }
}

impl Note for Folder {
    const KIND: &str = "pool folder";
}

/// A draw with its questions.
pub struct PreparedDraw {
    pub number: DrawNumber,
    pub draw: Draw,
    pub questions: Questions,
    pub pool_version: String,
}

impl PreparedDraw {
    pub fn new(number: DrawNumber, draw: Draw, pool: &Pool) -> Self {
        let questions = Questions::of(draw.items());
        Self {
            number,
            draw,
            questions,
            pool_version: pool.version().into(),
        }
    }
}

/// A version that was never activated, or `None`, stands for the config's pool.
pub struct Pools<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
}

impl Pools<'_> {
    pub fn paths(&self, version: Option<&str>) -> Result<PoolPaths, StoreError> {
        let folder = version.map(|it| self.store.note(it)).transpose()?.flatten();
        let own = self.config.pool_paths();
        Ok(folder
            .map(|Folder(dir)| own.version_in(&self.config.dir.join(dir)))
            .unwrap_or(own))
    }

    /// The files are read each time, so a mended one needs no restart and none is held idle.
    pub fn load(&self, version: Option<&str>, rules: &Rules) -> Result<Pool, LoadError> {
        let paths = self.paths(version)?;
        let pool = Pool::load(&paths, rules.evaluation, &rules.score)?;
        match version {
            Some(wanted) if wanted != pool.version() && paths != self.config.pool_paths() => {
                let (wanted, found) = (wanted.into(), pool.version().into());
                Err(LoadError::OtherVersion {
                    dir: paths.v5_dir,
                    wanted,
                    found,
                })
            }
            _ => Ok(pool),
        }
    }

    /// `None` if the pool no longer gives its very questions, which alone fit the stored answers.
    pub fn rebuild(
        &self,
        secret: &[u8; 32],
        (number, record): (DrawNumber, &DrawRecord),
        rules: &Rules,
    ) -> Result<Option<PreparedDraw>, LoadError> {
        let pool = self.load(Some(&record.pool_version), rules)?;
        let seed = DrawSeed::derive(secret, &record.block_hash, number.0.into());
        let live = pool
            .rebuild(&record.item_ids, seed)
            .ok()
            .map(|it| PreparedDraw::new(number, it, &pool));
        Ok(live.filter(|live| {
            live.pool_version == record.pool_version
                && live.questions.sha256() == record.prompts_sha256
        }))
    }
}

/// Of the version in force, as the worker last counted them.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DrawsLeft(pub u64);

impl Note for DrawsLeft {
    const KIND: &str = "draws left";
}

#[derive(Clone, Copy, Serialize)]
pub struct Supply {
    pub draws_left: u64,
    pub days_left: f64,
    /// Whether it is dry within a week, and before a new version starts.
    pub is_low: bool,
}

impl Supply {
    /// At the pace of the last day or of the last week, whichever is faster, and a draw a day at least.
    pub fn of(DrawsLeft(draws_left): DrawsLeft, state: &State, now: Timestamp) -> Self {
        let per_day = |window: SignedDuration| {
            let recent = state
                .spent_draws
                .iter()
                .filter(|&&at| now.duration_since(at) < window);
            recent.count() as f64 / window.div_duration_f64(DAY)
        };
        let pace = per_day(DAY).max(per_day(SignedDuration::from_secs(PACE_WINDOW_S.into())));
        let days_left = draws_left as f64 / pace.max(1.0);
        let is_relieved = state
            .docket
            .pool_versions
            .last()
            .is_some_and(|(starts, _)| {
                now < *starts && starts.duration_since(now).div_duration_f64(DAY) < days_left
            });
        Self {
            draws_left,
            days_left,
            is_low: days_left <= WARNING_DAYS && !is_relieved,
        }
    }

    pub fn warning(&self) -> Option<String> {
        let Self {
            draws_left,
            days_left,
            ..
        } = self;
        self.is_low.then(|| {
            format!(
                "the pool runs dry in about {days_left:.1} days (draws left: {draws_left}); see `pool status`, `pool add` and `pool activate`"
            )
        })
    }
}
