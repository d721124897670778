//! The scorer's item files. As upstream, it caps no options, allows repeated ids, and asks of a v5
//! row only what its score needs.

use std::sync::Arc;

use super::error::ScorerError;
use super::options::ScorerOptions;
use crate::fields::Fields;
use crate::jsonl::{self, Problem};
use crate::row::{self, AnswerKey, Class, Row};
use crate::taxonomy::{Tier, V5_TIER};

#[derive(Default)]
pub(super) struct Items {
    pub rows: Vec<Row>,
    /// How many rows were dropped for an unknown tier.
    pub ignored: usize,
}

pub(super) fn read(options: &ScorerOptions) -> Result<Items, ScorerError> {
    let mut items = Items::default();
    for path in &options.items {
        let read = jsonl::for_each_line(path, options.max_rows, |_, line| {
            let fields = Fields::parse(line)?;
            let id = fields.string("id")?;
            match parse(&fields, options).map_err(|problem| problem.naming_item(&id))? {
                Some(row) => items.rows.push(row),
                None => items.ignored += 1,
            }
            Ok(())
        });
        read.map_err(|error| {
            if lacks_a_field(&error.problem) {
                ScorerError::IncompleteItem(error)
            } else {
                ScorerError::File(error)
            }
        })?;
    }
    Ok(items)
}

fn parse(fields: &Fields<'_>, options: &ScorerOptions) -> Result<Option<Row>, Problem> {
    let tier = fields.string("tier")?;
    if tier == V5_TIER {
        let class = Class::V5(Arc::new(row::task_type(fields)?));
        Ok(Some(Row {
            item: row::v5_item(fields, AnswerKey::Required)?,
            class,
        }))
    } else if Tier::from_name_or_alias(&tier).is_some() {
        row::v4_row(fields).map(Some)
    } else if options.ignore_unscored_tiers {
        Ok(None)
    } else {
        let rule =
            format!("mirror or a v4 tier, not {tier:?}; --ignore-unscored-tiers drops such rows");
        Err(Problem::Invalid("tier", rule))
    }
}

fn lacks_a_field(problem: &Problem) -> bool {
    match problem {
        Problem::Within(_, inner) => lacks_a_field(inner),
        other => matches!(other, Problem::Missing(_)),
    }
}
