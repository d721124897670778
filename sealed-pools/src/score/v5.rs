//! The v5 total, the public score and the gap check.

use super::bootstrap::{self, Weights};
use super::figures::{Gain, GapCheck};
use super::marks::{Answered, Mean, Pair, each};
use super::panel::{Panel, Spread};
use super::part::PartMarks;
use super::scoring::Scoring;
use super::v4::{Ties, V4Marks};
use crate::seed::DrawSeed;
use crate::taxonomy::Part;

pub(crate) struct V5Marks<'a> {
    pub t: PartMarks<'a>,
    pub n: PartMarks<'a>,
    pub public: PartMarks<'a>,
    pub public_v4: V4Marks,
    scoring: &'a Scoring,
}

/// The private parts, raw and on the common scale, and their total.
pub(crate) struct Private {
    pub total: Pair,
    pub t: Option<Pair>,
    pub n: Option<Pair>,
    pub t_eq: Option<Pair>,
    pub n_eq: Option<Pair>,
}

impl<'a> V5Marks<'a> {
    pub fn new(items: &[Answered<'_>], scoring: &'a Scoring) -> Self {
        Self {
            t: PartMarks::new(Part::T, items, scoring),
            n: PartMarks::new(Part::N, items, scoring),
            public: PartMarks::new(Part::Public, items, scoring),
            public_v4: V4Marks::new(items, Ties::Shared, |class| class.tier.is_public()),
            scoring,
        }
    }

    pub fn is_scaled(&self) -> bool {
        self.scoring.panel.is_some()
    }

    fn sizes(&self) -> [usize; 4] {
        [
            self.t.items(),
            self.n.items(),
            self.public.items(),
            self.public_v4.items(),
        ]
    }

    /// The weights of T, N, `pub` rows and public v4 rows as they were drawn.
    pub fn once_each(&self) -> Weights<4> {
        bootstrap::once_each(self.sizes())
    }

    pub fn private(&self, t_weights: &[f64], n_weights: &[f64]) -> Private {
        let t = self.t.by_area(t_weights);
        let n = self.n.by_type(n_weights);
        let t_eq = self.equated(t, |panel| Some(panel.t));
        let n_eq = self.equated(n, |panel| panel.n);
        let w_n = self.scoring.rules.w_n;
        let total =
            each(|m| (1.0 - w_n) * t_eq.unwrap_or_default()[m] + w_n * n_eq.unwrap_or_default()[m]);
        Private {
            total,
            t,
            n,
            t_eq,
            n_eq,
        }
    }

    /// Scaled if the panel has statistics for it; `None` without public items.
    pub fn public(&self, [_, _, v5_weights, v4_weights]: &Weights<4>) -> Option<Pair> {
        let v5 = self
            .public
            .by_area(v5_weights)
            .map(|score| (score, self.public.items()));
        let v4 = self
            .public_v4
            .score(v4_weights)
            .map(|v4| (v4.total(), self.public_v4.items()));
        let raw = Mean::of(
            v5.into_iter()
                .chain(v4)
                .map(|(score, items)| (score, items as f64)),
        );
        self.equated(raw, |panel| panel.public).or(raw)
    }

    pub fn gain(&self, seed: &DrawSeed) -> Gain {
        let sizes = [self.t.items(), self.n.items()];
        let gain = |[t, n]: &Weights<2>| {
            let [entry, reference] = self.private(t, n).total;
            entry - reference
        };
        bootstrap::estimate(sizes, &self.scoring.rules, seed.stream("gain", b""), gain)
    }

    pub fn gap_check(&self, seed: &DrawSeed) -> Option<GapCheck> {
        self.public(&self.once_each())?;
        let gap = |weights: &Weights<4>| {
            let [public, public_base] = self.public(weights).unwrap_or_default();
            let [total, total_base] = self.private(&weights[0], &weights[1]).total;
            (public - public_base) - (total - total_base)
        };
        let rules = &self.scoring.rules;
        let Gain { gain: g, se } =
            bootstrap::estimate(self.sizes(), rules, seed.stream("gap check", b""), gap);
        let allowance = rules.gap_floor.max(rules.gap_se_multiple * se);
        let one_scale = self
            .scoring
            .panel
            .as_ref()
            .is_none_or(|panel| panel.public.is_some());
        Some(GapCheck {
            g,
            se,
            allowance,
            flag: one_scale.then_some(g > allowance),
        })
    }

    fn equated(&self, raw: Option<Pair>, part: impl Fn(&Panel) -> Option<Spread>) -> Option<Pair> {
        let Some(panel) = &self.scoring.panel else {
            return raw;
        };
        let spread = part(panel)?;
        Some(raw?.map(|score| spread.equate(score)))
    }
}
