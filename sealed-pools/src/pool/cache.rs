//! Keeps the latest pools' rows, without their texts, for as long as their files stay the same.

use std::sync::{Arc, Mutex, PoisonError};

use super::contents::Pool;
use super::error::PoolError;
use super::files::PoolPaths;
use super::identity::FilesIdentity;
use super::load::{Texts, read_rows, require_private_v4};
use super::rows::Rows;
use crate::rules::{Evaluation, ScoreRules};

/// The version in force, and the one before it, on which a slot or a draw may still run.
const MAX_POOLS: usize = 2;

/// The pool that was used last comes last.
#[derive(Default)]
pub struct PoolCache(Mutex<Vec<Kept>>);

struct Kept {
    request: Request,
    identity: FilesIdentity,
    rows: Arc<Rows>,
}

/// All that the rows depend on, besides the files' content.
#[derive(PartialEq)]
struct Request {
    paths: PoolPaths,
    evaluation: Evaluation,
    needs_part_n: bool,
}

impl PoolCache {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// The same pool as [`Pool::load`] gives, but each draw reads its own rows from the files.
    pub fn load(
        &self,
        paths: &PoolPaths,
        evaluation: Evaluation,
        score: &ScoreRules,
    ) -> Result<Pool, PoolError> {
        Pool::with_rows(paths, evaluation, score, || {
            self.rows(Request {
                paths: paths.clone(),
                evaluation,
                needs_part_n: score.w_n > 0.0,
            })
        })
    }

    /// The lock is held while the files are read, so that two callers read them once.
    fn rows(&self, request: Request) -> Result<Arc<Rows>, PoolError> {
        let paths = &request.paths;
        let mut pools = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let files = [&paths.row_files()[..], &[paths.v4_mirror()]].concat();
        let identity = FilesIdentity::of(&files);
        let kept = pools.extract_if(.., |kept| kept.request == request).next();
        let is_current =
            |kept: &Kept| Some(&kept.identity) == identity.as_ref() && !kept.rows.has_failed();
        let rows = match kept.filter(is_current) {
            // A folder's mode is no part of the identity.
            Some(kept) => require_private_v4(paths).map(|()| kept.rows)?,
            None => {
                let texts = Texts::LeftInFiles;
                read_rows(paths, request.evaluation, request.needs_part_n, texts)?
            }
        };
        pools.extend(identity.map(|identity| Kept {
            request,
            identity,
            rows: rows.clone(),
        }));
        if pools.len() > MAX_POOLS {
            pools.remove(0);
        }
        Ok(rows)
    }
}
