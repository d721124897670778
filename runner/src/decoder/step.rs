//! Which rows of a micro-batch a layer is given, and which it must produce.

use super::weights::{Linear, Weights};
use crate::error::Result;
use crate::ops::{Backend, Matrix, Queries};
use crate::wave::Batch;

/// The readout needs last positions only, so the other rows are dropped in the last layer that
/// reads them. Layers that share earlier keys and values never do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    AllRows,
    /// Takes all rows, and gives one for each span that ends a prompt.
    Narrowing,
    LastRows,
}

pub struct Step<'a> {
    pub batch: &'a Batch,
    /// The rows to produce, span by span.
    pub queries: Vec<Queries<'a>>,
    stage: Stage,
}

/// The results of [`Step::project`], in the order of its layers.
pub struct Projected {
    /// Empty if the step has no row to produce.
    pub of_produced: Vec<Matrix>,
    pub of_given: Vec<Matrix>,
}

impl<'a> Step<'a> {
    pub fn new(batch: &'a Batch, stage: Stage) -> Self {
        let queries = batch.spans.iter().filter_map(|span| match stage {
            Stage::AllRows => Some(Queries {
                span,
                count: span.rows.len(),
            }),
            _ => (!span.ends.is_empty()).then_some(Queries { span, count: 1 }),
        });
        Self {
            batch,
            queries: queries.collect(),
            stage,
        }
    }

    /// The rows to produce, counted from the batch's first.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.queries.iter().flat_map(|queries| {
            let end = self.batch.local(queries.span).end;
            end - queries.count..end
        })
    }

    /// From the rows that the layer is given to those that it must produce.
    pub fn narrow(&self, backend: &Backend, given: &Matrix) -> Result<Matrix> {
        if self.stage == Stage::Narrowing {
            backend.select_rows(given, self.rows())
        } else {
            Ok(given.clone())
        }
    }

    /// Applies some linear layers to the rows to produce, and others to all the given rows. Where
    /// those are the same rows, all are applied together.
    pub fn project(
        &self,
        weights: &Weights,
        given: &Matrix,
        for_produced: &[Linear],
        for_given: &[Linear],
    ) -> Result<Projected> {
        let for_produced = if self.queries.is_empty() {
            &[]
        } else {
            for_produced
        };
        if self.stage == Stage::Narrowing && !for_produced.is_empty() {
            let produced = self.narrow(&weights.backend, given)?;
            return Ok(Projected {
                of_produced: weights.project(&produced, for_produced)?,
                of_given: weights.project(given, for_given)?,
            });
        }
        let mut of_produced = weights.project(given, &[for_produced, for_given].concat())?;
        let of_given = of_produced.split_off(for_produced.len());
        Ok(Projected {
            of_produced,
            of_given,
        })
    }
}
