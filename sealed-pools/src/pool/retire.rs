//! A pool's Merkle tree, and the used-up rows that may be published with a proof from it.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::contents::Pool;
use super::error::PoolError;
use super::files::PoolPaths;
use super::tree::{Hash, Retired, Tree, line_hash, salt, salted};
use crate::fields::Fields;
use crate::jsonl::{self, MAX_ROWS};
use crate::rules::{DrawRules, Evaluation};
use crate::taxonomy::Part;
use crate::usage::{Usage, use_limit};

impl Pool {
    /// Over every row of the files that it was read from. It is made once for the rows.
    pub fn tree(&self, secret: &[u8; 32]) -> Tree {
        let leaf = |line_hash: &Hash| salted(&salt(secret, line_hash), line_hash);
        let make = || Tree::new(self.rows.line_hashes.iter().map(leaf).collect());
        let tag: Hash = Sha256::digest(secret).into();
        match self.rows.tree.get_or_init(|| (tag, make())) {
            (kept_for, tree) if *kept_for == tag => tree.clone(),
            _ => make(),
        }
    }

    /// The rows that have reached their use limit under each of `rules`. `paths` are the pool's own.
    pub fn retired(
        &self,
        paths: &PoolPaths,
        secret: &[u8; 32],
        usage: &Usage,
        rules: &[&DrawRules],
    ) -> Result<Vec<Retired>, PoolError> {
        self.lines(paths, secret, |id| {
            let uses = self.rows.find(id).zip(usage.get(id));
            uses.is_some_and(|(row, uses)| {
                (rules.iter()).all(|rules| uses.count >= use_limit(&row.class, rules))
            })
        })
    }

    /// The rows whose ids are wanted, sorted by id. `paths` are the pool's own.
    pub fn lines(
        &self,
        paths: &PoolPaths,
        secret: &[u8; 32],
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Retired>, PoolError> {
        let v5 = [Part::T, Part::N]
            .map(|part| paths.v5_rows(part))
            .into_iter();
        let v5 = v5.filter(|path| self.evaluation == Evaluation::V5 && path.exists());
        let mut retired = HashMap::new();
        for path in v5.chain([paths.v4_rows()]) {
            jsonl::for_each_line(&path, MAX_ROWS, |_, line| {
                let id = Fields::parse(line)?.string("id")?;
                if is_wanted(&id) {
                    let salt = salt(secret, &line_hash(line));
                    retired.insert(
                        id.clone(),
                        Retired {
                            id,
                            line: line.into(),
                            salt,
                        },
                    );
                }
                Ok(())
            })?;
        }
        let mut retired: Vec<_> = retired.into_values().collect();
        retired.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(retired)
    }
}
