//! The offline scorer: a miner's item and response files in, upstream's report out.

mod error;
mod items;
mod options;
mod report;
mod responses;
mod summary;

use serde_json::Value;

pub use self::error::ScorerError;
pub use self::options::ScorerOptions;
use self::responses::Responses;
pub use self::summary::Summary;
use crate::score::Answered;
use crate::score::v5::V5Marks;
use crate::seed::DrawSeed;
use crate::taxonomy::{Named, Part};

/// The share of the items that each response file must list.
const MIN_COVERAGE: f64 = 0.95;

#[derive(Debug)]
pub struct Scored {
    /// Upstream's output and the summary's figures, with sorted keys.
    pub report: Value,
    pub summary: Summary,
    /// One for each response file with unusable answers, which the report does not tell from wrong.
    pub warnings: Vec<String>,
}

pub fn score_files(options: &ScorerOptions) -> Result<Scored, ScorerError> {
    let scoring = options.scoring()?;
    let items = items::read(options)?;
    let read = |path| Responses::read(path, &items.rows, options.max_rows);
    let responses = [read(&options.responses)?, read(&options.base_responses)?];
    let answered: Vec<_> = (items.rows.iter().enumerate())
        .map(|(index, row)| {
            let answers = responses.each_ref().map(|of_model| of_model.to_row(index));
            Answered {
                item: &row.item,
                class: &row.class,
                answers,
            }
        })
        .collect();
    let marks = V5Marks::new(&answered, &scoring);
    require_enough_items(&marks, options)?;
    if !options.allow_partial {
        responses
            .iter()
            .try_for_each(|of_model| of_model.require_coverage(MIN_COVERAGE))?;
    }
    let summary = Summary::of(&answered, &marks, &DrawSeed::from_number(options.seed));
    let run = report::Run {
        summary: &summary,
        options,
        scoring: &scoring,
        answered: &answered,
        marks: &marks,
    };
    let warnings = responses.iter().enumerate().filter_map(|(model, file)| {
        let unusable = answered.iter().filter(|item| !item.is_usable(model));
        file.warn_of_unusable(unusable.map(|item| item.item.id.as_str()))
    });
    Ok(Scored {
        warnings: warnings.collect(),
        report: run.report(&responses, items.ignored),
        summary,
    })
}

fn require_enough_items(marks: &V5Marks<'_>, options: &ScorerOptions) -> Result<(), ScorerError> {
    if marks.t.items() < 2 {
        return Err(ScorerError::ThinPart(Part::T.name()));
    }
    if marks.n.items() < 2 && options.rules.w_n > 0.0 {
        return Err(ScorerError::ThinPart(Part::N.name()));
    }
    let minimum = options.min_type_items;
    match marks
        .t
        .types
        .iter()
        .chain(&marks.n.types)
        .find(|marks| marks.items < minimum)
    {
        Some(thin) => Err(ScorerError::ThinType {
            name: thin.task.name.clone(),
            items: thin.items,
            minimum,
        }),
        None => Ok(()),
    }
}
