//! Makes an entry's disclosure from its stored draws and answers.

use std::collections::{BTreeSet, HashMap};

use reax_protocol::fingerprint::Sha256;
use reax_rules::disclosure::{DisclosedDraw, Disclosure, FORMAT, OpenedItem, Plan, PlannedDraw};
use reax_rules::model::{DrawNumber, EntryId};
use reax_rules::owner::{Disclosed, OrderError};
use reax_rules::{ModelRef, State};
use reax_store::StoreError;
use sealed_pools::disclosure::Opening;
use sealed_pools::{Answers, PoolError, tree};

use super::versions::{LoadError, Pools, PreparedDraw};

#[derive(Debug, thiserror::Error)]
pub enum DiscloseError {
    #[error(transparent)]
    Order(#[from] OrderError),
    #[error("the answers to draw {} are not stored", .0.0)]
    NoAnswers(DrawNumber),
    #[error("the pool's files are not as they were at draw {}", .0.0)]
    PoolChanged(DrawNumber),
    #[error("the stored answers to draw {}, or the pool's panel, are not those of the logged roots", .0.0)]
    OtherRoot(DrawNumber),
    #[error(transparent)]
    Pool(#[from] LoadError),
    #[error(transparent)]
    Rows(#[from] PoolError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A disclosure, and the order that must be in the log before anyone gets it.
pub struct Prepared {
    pub file: Disclosure,
    pub order: Disclosed,
}

/// A stored draw with the answers of the planned runs.
struct Played {
    prepared: PreparedDraw,
    answers: Vec<Answers>,
    disclosed: DisclosedDraw,
}

impl Pools<'_> {
    /// `block_hash` is that of the block which [`State::to_disclose`] names.
    pub fn disclose(
        &self,
        secret: &[u8; 32],
        state: &State,
        entry: EntryId,
        block_hash: &str,
    ) -> Result<Prepared, DiscloseError> {
        let (draws, block) = state
            .to_disclose(entry)
            .ok_or(OrderError::NothingToDisclose)?;
        let plan = Plan::of(state, &self.config.rulebook, entry, &draws);
        let plan = plan.ok_or(OrderError::NothingToDisclose)?;
        let played = plan
            .draws
            .iter()
            .map(|planned| self.played(secret, planned));
        let played = played.collect::<Result<Vec<_>, _>>()?;
        let marks: Vec<_> = played.iter().map(|draw| &draw.disclosed.marks).collect();
        let chosen = plan.choose(&marks, block_hash);

        let mut items = BTreeSet::new();
        let mut file = Disclosure {
            format: FORMAT.into(),
            entry,
            draws: Vec::new(),
        };
        for ((mut played, planned), places) in played.into_iter().zip(&plan.draws).zip(chosen) {
            let runs: Vec<_> = played.answers.iter().collect();
            let openings = (played.prepared.draw).open(&runs, &played.disclosed.marks, &places);
            items.extend(openings.iter().map(|(id, _)| id.clone()));
            played.disclosed.opened =
                self.with_rows(secret, planned, &played.prepared, places, openings)?;
            file.draws.push(played.disclosed);
        }
        let order = Disclosed {
            entry,
            draws,
            block,
            block_hash: block_hash.into(),
            items: items.into_iter().collect(),
        };
        Ok(Prepared { file, order })
    }

    fn played(&self, secret: &[u8; 32], planned: &PlannedDraw) -> Result<Played, DiscloseError> {
        let draw = planned.result.draw;
        let runs: Vec<ModelRef> = planned.runs.iter().map(|run| run.model.clone()).collect();
        let answers = runs.iter().map(|model| self.store.answers(draw, model));
        let answers = answers.collect::<Result<Option<Vec<_>>, _>>()?;
        let stored = answers.zip(self.store.draw(draw)?);
        let (answers, record) = stored.ok_or(DiscloseError::NoAnswers(draw))?;
        let prepared = self.rebuild(secret, draw, &record, planned.rules)?;
        let prepared = prepared.ok_or(DiscloseError::PoolChanged(draw))?;
        let disclosed = DisclosedDraw {
            draw,
            runs,
            marks: prepared.draw.marked(&Vec::from_iter(&answers)),
            opened: Vec::new(),
        };
        (disclosed.check_roots(planned)).map_err(|_| DiscloseError::OtherRoot(draw))?;
        Ok(Played {
            prepared,
            answers,
            disclosed,
        })
    }

    /// Adds each item's row, and its proof from the pool as the log had it for that draw.
    fn with_rows(
        &self,
        secret: &[u8; 32],
        planned: &PlannedDraw,
        draw: &PreparedDraw,
        places: Vec<usize>,
        openings: Vec<(String, Opening)>,
    ) -> Result<Vec<OpenedItem>, DiscloseError> {
        let version = Some(draw.pool_version.as_str());
        let ids: BTreeSet<_> = openings.iter().map(|(id, _)| id.as_str()).collect();
        let pool = self.load(version, planned.rules)?;
        let rows = pool.lines(&self.paths(version)?, secret, |id| ids.contains(id))?;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.id.clone(), row)).collect();
        let root = self.store.announcement(draw.number)?.pool_root;
        let pool_tree = self.store.pool_tree(&root)?;
        let opened = places
            .into_iter()
            .zip(openings)
            .map(|(place, (id, opening))| {
                let row = rows.remove(&id)?;
                let proof = pool_tree
                    .as_ref()?
                    .proof(&tree::leaf(&row.salt, &row.line))?;
                Some(OpenedItem {
                    place,
                    row: row.line,
                    row_salt: Sha256(row.salt),
                    row_proof: proof.into_iter().map(Sha256).collect(),
                    opening,
                })
            });
        (opened.collect::<Option<_>>()).ok_or(DiscloseError::PoolChanged(draw.number))
    }
}
