//! The pool's versions: where each one's files lie, and its stored draws.

use std::path::{Path, PathBuf};

use reax_jobs::model::Questions;
use reax_rules::model::DrawNumber;
use reax_rules::{Rules, State};
use reax_store::notes::PoolFolder;
use reax_store::{DrawRecord, Store, StoreError};
use sealed_pools::tree::Hash;
use sealed_pools::{Draw, DrawError, DrawSeed, Evaluation, Pool, PoolCache, PoolError, PoolPaths};

use super::generated::{GeneratedRow, refuse_generated};
use crate::config::Config;

/// One for the process, so that every task shares it, on whatever thread.
static CACHE: PoolCache = PoolCache::new();

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Draw(DrawError),
    #[error(transparent)]
    Pool(#[from] PoolError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Generated(#[from] GeneratedRow),
    #[error("{dir} was activated as pool version {wanted:?}, and now holds {found:?}")]
    OtherVersion {
        dir: PathBuf,
        wanted: String,
        found: String,
    },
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

    /// `None` if the pool no longer gives exactly the same questions. The stored answers fit no others.
    pub fn rebuilt(
        pool: &Pool,
        secret: &[u8; 32],
        number: DrawNumber,
        record: &DrawRecord,
    ) -> Result<Option<Self>, LoadError> {
        let seed = DrawSeed::derive(secret, &record.block_hash, number.0.into());
        let prepared = match pool.rebuild(&record.item_ids, seed) {
            Err(error @ DrawError::Unreadable) => return Err(LoadError::Draw(error)),
            draw => draw.ok().map(|draw| Self::new(number, draw, pool)),
        };
        Ok(prepared.filter(|prepared| {
            prepared.pool_version == record.pool_version
                && prepared.questions.sha256() == record.prompts_sha256
        }))
    }
}

/// A version that was never activated, or `None`, stands for the config's pool.
pub struct Pools<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
}

impl Pools<'_> {
    pub fn paths(&self, version: Option<&str>) -> Result<PoolPaths, StoreError> {
        let folder = version
            .map(|name| self.store.note(name))
            .transpose()?
            .flatten();
        let own = self.config.pool_paths();
        Ok(folder
            .map(|PoolFolder(dir)| own.version_in(&self.config.dir.join(dir)))
            .unwrap_or(own))
    }

    /// The rows are read again only if their files have changed, so a fixed file needs no restart.
    pub fn load(&self, version: Option<&str>, rules: &Rules) -> Result<Pool, LoadError> {
        let paths = self.paths(version)?;
        let pool = load_pool_files(&paths, rules)?;
        match version {
            Some(wanted) if wanted != pool.version() && paths != self.config.pool_paths() => {
                let wanted = wanted.into();
                let found = pool.version().into();
                Err(LoadError::OtherVersion {
                    dir: paths.v5_dir,
                    wanted,
                    found,
                })
            }
            _ => Ok(pool),
        }
    }

    /// The version as it was when its tree had this root. `None` if it has changed by more than additions.
    pub fn load_with_root(
        &self,
        version: Option<&str>,
        rules: &Rules,
        secret: &[u8; 32],
        root: &Hash,
    ) -> Result<Option<Pool>, LoadError> {
        let has_root = |pool: &Pool| pool.tree(secret).root() == *root;
        let pool = self.load(version, rules)?;
        if has_root(&pool) {
            return Ok(Some(pool));
        }
        let paths = self.paths(version)?;
        let dir = &self.config.dir;
        for addition in paths.addition_times()? {
            let copy = tempfile::Builder::new()
                .prefix(".earlier-pool-")
                .tempdir_in(dir);
            let copy = copy.map_err(|error| PoolError::Write(dir.clone(), error))?;
            let earlier = paths.copy_before(addition, copy.path())?;
            // After an edit by hand, a length from before it may end in the middle of a row.
            let earlier = Pool::load(&earlier, rules.evaluation, &rules.score).ok();
            if let Some(pool) = earlier.filter(has_root) {
                return Ok(Some(pool));
            }
        }
        Ok(None)
    }

    /// Where the config's pool lies, and each version that was activated.
    pub fn all_paths(&self, state: &State) -> Result<Vec<PoolPaths>, StoreError> {
        let versions = state
            .model
            .pool_versions
            .iter()
            .map(|(_, version)| Some(version.as_str()));
        [None]
            .into_iter()
            .chain(versions)
            .map(|version| self.paths(version))
            .collect()
    }

    /// Fails if the version has generated rows that the config forbids.
    pub fn require_real(&self, version: Option<&str>, rules: &Rules) -> Result<(), LoadError> {
        let [t_rows, n_rows, v4_rows] = self.paths(version)?.row_files();
        let files = match rules.evaluation {
            Evaluation::V4 => vec![v4_rows],
            Evaluation::V5 => vec![t_rows, n_rows, v4_rows],
        };
        Ok(refuse_generated(self.config, &files)?)
    }

    /// [`PreparedDraw::rebuilt`], from the version that the draw was made of.
    pub fn rebuild(
        &self,
        secret: &[u8; 32],
        number: DrawNumber,
        record: &DrawRecord,
        rules: &Rules,
    ) -> Result<Option<PreparedDraw>, LoadError> {
        let pool = self.load(Some(&record.pool_version), rules)?;
        PreparedDraw::rebuilt(&pool, secret, number, record)
    }
}

/// The slow part of [`Pools::load`]. It needs no store, so another thread can do it beforehand.
pub fn load_pool_files(paths: &PoolPaths, rules: &Rules) -> Result<Pool, PoolError> {
    CACHE.load(paths, rules.evaluation, &rules.score)
}

/// The note for a version that is activated from `dir`.
pub fn pool_folder(dir: &Path, config: &Config) -> PoolFolder {
    PoolFolder(dir.strip_prefix(&config.dir).unwrap_or(dir).into())
}
