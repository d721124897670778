//! Makes a draw larger or smaller, in the way that keeps the pool longest.

use crate::pool::Pool;
use crate::rules::{DrawRules, Evaluation};
use crate::taxonomy::{Category, Named, Part};
use crate::usage::Usage;

/// The ratio of parts T and N changes by this factor at most. Beyond it, the larger part adds little.
const MAX_TILT: f64 = 2.0;

impl DrawRules {
    /// The items that decide a score. v5's public items do not.
    pub fn scored_items(&self, evaluation: Evaluation) -> usize {
        match evaluation {
            Evaluation::V5 => self.t_items + self.n_items,
            Evaluation::V4 => self.v4_items_per_category * Category::ALL.len(),
        }
    }

    pub fn all_items(&self, evaluation: Evaluation) -> usize {
        let public = usize::from(evaluation == Evaluation::V5) * self.public_items;
        self.scored_items(evaluation) + public
    }
}

impl Pool {
    /// `rules` with about this many scored items, split so that parts T and N run out together.
    pub fn resized(&self, rules: &DrawRules, scored_items: usize) -> DrawRules {
        if self.evaluation == Evaluation::V4 {
            return DrawRules {
                v4_items_per_category: scored_items.div_ceil(Category::ALL.len()),
                ..rules.clone()
            };
        }
        // Use counts are left out: a pool that is nearly used up says little about its next items.
        let runway = self.runway(rules, &Usage::new());
        let draws_of = |part| {
            let first_out = runway.types.iter().find(|of| of.part == Some(part));
            first_out.map_or(1, |of| of.draws_left.max(1)) as f64
        };
        let tilt = (draws_of(Part::N) / draws_of(Part::T)).clamp(1.0 / MAX_TILT, MAX_TILT);
        let n_weight = tilt * rules.n_items as f64;
        let n_share = n_weight / (n_weight + rules.t_items as f64);
        let n_items = (n_share * scored_items as f64).round() as usize;
        DrawRules {
            t_items: scored_items - n_items,
            n_items,
            ..rules.clone()
        }
    }
}
