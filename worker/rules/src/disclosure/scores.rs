//! Computes a draw's figures again from its marks, and compares them with the log's.

use sealed_pools::disclosure::MarkedDraw;
use sealed_pools::{Answers, Draw, Evaluation, Gain, Score};

use super::plan::PlannedDraw;
use crate::model::{Entry, EntryId};
use crate::state::State;

/// In points. It allows for another order of the same sums.
const ROUNDING: f64 = 1e-6;
/// Two bootstraps of n resamples differ by about 1/√n of their size. This many times that is allowed.
const SE_DEVIATIONS: f64 = 5.0;

#[derive(Debug, thiserror::Error)]
#[error("the log has {logged:.4} for {figure}, and the marks give {computed:.4}")]
pub struct OtherFigure {
    figure: String,
    logged: f64,
    computed: f64,
}

struct Scorer<'a> {
    planned: &'a PlannedDraw<'a>,
    draw: Draw,
    answers: Vec<Answers>,
    /// What v4's gap penalty, whose figures are private, may have taken off a total.
    max_penalty: f64,
}

pub(super) fn check(
    state: &State,
    entry: &Entry,
    planned: &PlannedDraw,
    marks: &MarkedDraw,
) -> Result<(), OtherFigure> {
    let rules = planned.rules;
    let scorer = Scorer {
        planned,
        draw: marks.blank_draw(rules.evaluation, &rules.score),
        answers: (0..planned.runs.len())
            .map(|run| marks.answers(run))
            .collect(),
        max_penalty: match rules.evaluation {
            Evaluation::V5 => 0.0,
            Evaluation::V4 => rules.score.v4_max_penalty,
        },
    };
    for (run, answers) in planned.runs.iter().zip(&scorer.answers) {
        if let Some(result) = run.result {
            let computed = scorer.draw.score(answers);
            scorer.check_score(&run.model.to_string(), &result.measured.score, &computed)?;
        }
    }
    scorer.check_gains(state, entry)
}

fn compare(figure: String, logged: f64, computed: f64, slack: f64) -> Result<(), OtherFigure> {
    if (logged - computed).abs() <= slack + ROUNDING {
        return Ok(());
    }
    Err(OtherFigure {
        figure,
        logged,
        computed,
    })
}

impl Scorer<'_> {
    fn check_score(
        &self,
        model: &str,
        logged: &Score,
        computed: &Score,
    ) -> Result<(), OtherFigure> {
        let half = self.max_penalty / 2.0;
        let name = |figure: &str| format!("{figure} of {model}");
        compare(name("the total"), logged.total, computed.total - half, half)?;
        let parts = [
            ("T_eq", logged.t_eq, computed.t_eq),
            ("N_eq", logged.n_eq, computed.n_eq),
            ("Pub", logged.public, computed.public),
        ];
        let areas = (logged.areas.iter()).map(|(area, &score)| {
            (
                area.as_str(),
                Some(score),
                computed.areas.get(area).copied(),
            )
        });
        (parts.into_iter().chain(areas)).try_for_each(|(figure, logged, computed)| {
            compare(
                name(figure),
                logged.unwrap_or(0.0),
                computed.unwrap_or(0.0),
                0.0,
            )
        })
    }

    /// A run that the log has no root of counts as one without answers.
    fn answers_at(&self, place: Option<usize>) -> &Answers {
        const NONE: &Answers = &Vec::new();
        place
            .and_then(|place| self.answers.get(place))
            .unwrap_or(NONE)
    }

    fn check_gains(&self, state: &State, entry: &Entry) -> Result<(), OtherFigure> {
        let planned = self.planned;
        let measured = &planned.result.measured;
        let own = self.answers_at(Some(0));
        let of_entry = |id: EntryId| {
            let other = state.model.entries.get(&id);
            self.answers_at(other.and_then(|other| planned.place_of(&other.commitment.model)))
        };
        let check_total = |bar: &str, logged: Gain, theirs: &Answers| {
            self.check_gain(bar, logged, self.draw.gain(own, theirs), self.max_penalty)
        };
        if let Some(logged) = measured.over_holder {
            check_total("the holder", logged, self.answers_at(planned.best_rival()))?;
        }
        if let Some((logged, package)) = measured.over_base.zip(entry.package.as_ref()) {
            let theirs = self.answers_at(planned.place_of(&package.base));
            check_total("the base", logged, theirs)?;
        }
        for over in &measured.over_parents {
            let theirs = of_entry(over.parent);
            check_total("a parent", over.gain, theirs)?;
            let competence = self.draw.competence_gain(own, theirs);
            self.check_gain("a parent in competence", over.competence, competence, 0.0)?;
        }
        for over in &measured.over_near {
            let theirs = of_entry(over.holder);
            check_total("a near holder", over.gain, theirs)?;
            let has_more_hits = self.draw.top_hits(own) > self.draw.top_hits(theirs);
            let figure = "having more right answers than a near holder".into();
            compare(figure, over.has_more_hits.into(), has_more_hits.into(), 0.0)?;
        }
        Ok(())
    }

    fn check_gain(
        &self,
        bar: &str,
        logged: Gain,
        computed: Gain,
        slack: f64,
    ) -> Result<(), OtherFigure> {
        compare(
            format!("the gain over {bar}"),
            logged.gain,
            computed.gain,
            slack,
        )?;
        let resamples = self.planned.rules.score.resamples as f64;
        let noise = computed.se * SE_DEVIATIONS / resamples.sqrt();
        compare(
            format!("the SE against {bar}"),
            logged.se,
            computed.se,
            noise,
        )
    }
}
