//! Gathers the stored answers to a pool's items, and has them examined.

use std::collections::BTreeMap;

use rayon::prelude::*;
use reax_rules::ModelRef;
use reax_rules::model::DrawNumber;
use reax_store::{DrawRecord, Store};
use sealed_pools::Answers;
use sealed_pools::health::{AnswerRecord, HealthReport, Observed};
use serde::Serialize;

use super::inspect::load_version;
use crate::config::paths;
use crate::owner::context::OwnerContext;
use crate::pools::{LoadError, PreparedDraw};

/// The answers of this many draws are in memory at a time.
const DRAWS_AT_ONCE: usize = 16;

#[derive(Serialize)]
pub struct PoolHealth {
    pub pool_version: String,
    pub draws: usize,
    /// Those whose questions the pool no longer gives. They are left out.
    pub changed_draws: usize,
    pub models: usize,
    #[serde(flatten)]
    pub report: HealthReport,
}

struct StoredDraw {
    number: DrawNumber,
    record: DrawRecord,
    runs: Vec<(u32, Answers)>,
}

/// Items that are out for good are not listed.
pub fn pool_health(context: &OwnerContext, version: Option<&str>) -> anyhow::Result<PoolHealth> {
    let (pool, _) = load_version(context, version)?;
    let store = context.store();
    let secret = paths::read_secret(&context.config)?;
    let observe = |stored: &StoredDraw| -> Result<_, LoadError> {
        let prepared = PreparedDraw::rebuilt(&pool, &secret, stored.number, &stored.record)?;
        Ok(prepared.map(|prepared| Observed::of(&prepared.draw, &stored.runs)))
    };
    let mut models = BTreeMap::new();
    let mut record = AnswerRecord::default();
    let mut draws = 0;
    let mut changed_draws = 0;
    for numbers in store.draws_from(pool.version())?.chunks(DRAWS_AT_ONCE) {
        let mut stored = Vec::new();
        for &number in numbers {
            stored.extend(read_draw(store, number, &mut models)?);
        }
        for observed in stored.par_iter().map(observe).collect::<Vec<_>>() {
            match observed? {
                Some(observed) => {
                    record.add(observed);
                    draws += 1;
                }
                None => changed_draws += 1,
            }
        }
    }
    let mut report = pool.health(&record, &context.rules().draw, &store.usage()?);
    let retired = store.retired_items()?;
    report.items.retain(|item| !retired.contains(&item.id));
    Ok(PoolHealth {
        pool_version: pool.version().into(),
        draws,
        changed_draws,
        models: models.len(),
        report,
    })
}

/// `None` if no model has answered it. Each new model gets the next number in `models`.
fn read_draw(
    store: &Store,
    number: DrawNumber,
    models: &mut BTreeMap<ModelRef, u32>,
) -> anyhow::Result<Option<StoredDraw>> {
    let mut runs = Vec::new();
    for model in store.answered(number)? {
        let answers = store.answers(number, &model)?;
        let next = models.len() as u32;
        let model = *models.entry(model).or_insert(next);
        runs.extend(answers.map(|answers| (model, answers)));
    }
    let record = store.draw(number)?.filter(|_| !runs.is_empty());
    Ok(record.map(|record| StoredDraw {
        number,
        record,
        runs,
    }))
}
