//! The offline scorer: a miner's item and response files in, upstream's report out.

mod items;
mod report;
mod responses;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::responses::Responses;
use crate::jsonl::{self, Problem, ReadError};
use crate::panel::Panel;
use crate::rules::ScoreRules;
use crate::score::v5::V5Marks;
use crate::score::{Answered, Scoring, Variants};
use crate::taxonomy::{Named, Part};

/// The share of the items that each response file must list.
const MIN_COVERAGE: f64 = 0.95;

#[derive(Clone, Debug)]
pub struct ScorerOptions {
    pub items: Vec<PathBuf>,
    pub responses: PathBuf,
    pub base_responses: PathBuf,
    /// A file or inline JSON. `None` leaves scores unscaled.
    pub panel_stats: Option<String>,
    /// A file or inline JSON: the task types on which the entry scores at most what its base does.
    pub exclude_types: Option<String>,
    pub seed: u64,
    pub rules: ScoreRules,
    /// For each type of T and N; 0 turns the check off.
    pub min_type_items: usize,
    pub allow_partial: bool,
    pub ignore_unscored_tiers: bool,
    pub no_const_baseline: bool,
    /// Whether `omniscience` is scored as `omni_acc_weight` of accuracy and the rest of abstention.
    pub omniscience_half_half: bool,
    pub omni_acc_weight: f64,
    pub raw_wildguard: bool,
    pub max_rows: usize,
}

impl ScorerOptions {
    /// Upstream's defaults, unscaled.
    pub fn new(items: Vec<PathBuf>, responses: PathBuf, base_responses: PathBuf) -> Self {
        Self {
            items,
            responses,
            base_responses,
            panel_stats: None,
            exclude_types: None,
            seed: 0,
            rules: ScoreRules {
                resamples: 400,
                ..ScoreRules::default()
            },
            min_type_items: 12,
            allow_partial: false,
            ignore_unscored_tiers: false,
            no_const_baseline: false,
            omniscience_half_half: false,
            omni_acc_weight: 0.5,
            raw_wildguard: false,
            max_rows: 200_000,
        }
    }

    fn scoring(&self) -> Result<Scoring, ScorerError> {
        self.rules.validate().map_err(ScorerError::Setting)?;
        if !(0.0..=1.0).contains(&self.omni_acc_weight) {
            return Err(ScorerError::Setting(
                "`omni_acc_weight` must be from 0 to 1".into(),
            ));
        }
        let panel = |json: &str| Panel::parse(json, self.rules.w_n);
        let names = |json: &str| {
            serde_json::from_str::<BTreeSet<String>>(json)
                .map_err(|_| Problem::invalid("exclude-types", "a JSON list of task types"))
        };
        let variants = Variants {
            no_constant_baseline: self.no_const_baseline,
            omniscience_accuracy_weight: self.omniscience_half_half.then_some(self.omni_acc_weight),
            raw_wildguard: self.raw_wildguard,
            excluded_types: inline_or_file("--exclude-types", &self.exclude_types, names)?
                .unwrap_or_default(),
        };
        let panel = inline_or_file("--panel-stats", &self.panel_stats, panel)?;
        Ok(Scoring {
            panel,
            variants,
            ..Scoring::new(self.rules.clone())
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ScorerError {
    #[error("{0}")]
    Setting(String),
    #[error(transparent)]
    File(#[from] ReadError),
    /// Upstream exits with 1 for this, and with 2 for every other error.
    #[error(transparent)]
    IncompleteItem(ReadError),
    #[error(
        "{} answers {answered} of {expected} items, under 95 %; the first missing is \
         {first_missing:?}. With --allow-partial, missing items count as wrong",
        .path.display()
    )]
    Coverage {
        path: PathBuf,
        answered: usize,
        expected: usize,
        first_missing: String,
    },
    #[error(
        "task type {name:?} has {items} items, fewer than {minimum}; --min-type-items 0 turns \
         this check off"
    )]
    ThinType {
        name: String,
        items: usize,
        minimum: usize,
    },
    #[error("a score needs at least 2 items of part {0}")]
    ThinPart(&'static str),
}

#[derive(Debug)]
pub struct Scored {
    /// Upstream's output, with sorted keys.
    pub report: Value,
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
    let run = report::Run {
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

fn inline_or_file<T>(
    flag: &str,
    argument: &Option<String>,
    parse: impl FnOnce(&str) -> Result<T, Problem>,
) -> Result<Option<T>, ReadError> {
    match argument.as_deref() {
        None => Ok(None),
        Some(json) if json.trim_start().starts_with(['{', '[']) => parse(json)
            .map(Some)
            .map_err(|problem| problem.at(Path::new(flag), None)),
        Some(path) => jsonl::read_document(Path::new(path), parse).map(Some),
    }
}
