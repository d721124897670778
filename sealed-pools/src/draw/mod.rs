//! Draws: which items of a pool one group of models answers.

mod costs;
mod drawn;
mod eligibility;
mod error;
mod quota;
mod runway;
mod scores;
mod size;
mod v4;
mod v5;

use std::collections::HashSet;

pub use costs::ItemCost;
pub use drawn::{Answers, Draw};
use eligibility::Eligibility;
pub use error::DrawError;
pub use runway::{Runway, TypeRunway};

use crate::pool::{Pool, PoolRow};
use crate::rules::{DrawRules, Evaluation};
use crate::seed::DrawSeed;
use crate::usage::Usage;

impl Pool {
    /// The caller records one use of each drawn item.
    pub fn draw(
        &self,
        rules: &DrawRules,
        usage: &Usage,
        exclude: &HashSet<String>,
        now_unix_s: i64,
        seed: DrawSeed,
    ) -> Result<Draw, DrawError> {
        rules.validate().map_err(DrawError::Rules)?;
        let mut eligibility = Eligibility::new(self, rules, usage, exclude, now_unix_s);
        let mut stream = seed.stream("select", b"");
        let rows = match self.evaluation {
            Evaluation::V5 => v5::select(self, &mut eligibility, &mut stream)?,
            Evaluation::V4 => v4::select(&self.rows.v4_rows, &mut eligibility, &mut stream)?,
        };
        self.assemble(rows, seed)
    }

    /// The draw that [`Pool::draw`] made with this seed, from the ids of its items in any order.
    pub fn rebuild(&self, item_ids: &[String], seed: DrawSeed) -> Result<Draw, DrawError> {
        if item_ids.is_empty() || item_ids.iter().collect::<HashSet<_>>().len() < item_ids.len() {
            return Err(DrawError::MalformedIds);
        }
        let rows: Vec<_> = item_ids
            .iter()
            .filter_map(|id| self.rows.find(id))
            .collect();
        if rows.len() < item_ids.len() {
            return Err(DrawError::ItemsGone(item_ids.len() - rows.len()));
        }
        self.assemble(rows, seed)
    }

    fn assemble(&self, mut rows: Vec<&PoolRow>, seed: DrawSeed) -> Result<Draw, DrawError> {
        rows.sort_unstable_by_key(|row| &row.id);
        let items = rows
            .iter()
            .map(|row| self.rows.with_item(row, |item| item.capped(&seed)));
        Ok(Draw {
            evaluation: self.evaluation,
            items: items.collect::<Option<_>>().ok_or(DrawError::Unreadable)?,
            classes: rows.iter().map(|row| row.class.clone()).collect(),
            groups: rows.iter().map(|row| row.group).collect(),
            scoring: self.scoring.clone(),
            seed,
        })
    }
}
