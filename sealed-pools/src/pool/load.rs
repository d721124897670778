//! Reads the owner's files into a [`Pool`]. One bad row refuses the whole pool.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;

use super::checks;
use super::contents::{Pool, SourcedRow, TypeRows};
use super::error::PoolError;
use super::files::{PoolPaths, is_present, require_private, require_private_under};
use super::tree;
use crate::fields::Fields;
use crate::jsonl::{self, MAX_ROWS, Problem, ReadError};
use crate::row::{self, Class, Row};
use crate::rules::{Evaluation, ScoreRules};
use crate::score::Scoring;
use crate::score::panel::Panel;
use crate::taxonomy::Part;

impl Pool {
    /// Reads only the files that `evaluation` draws from.
    pub fn load(
        paths: &PoolPaths,
        evaluation: Evaluation,
        score: &ScoreRules,
    ) -> Result<Pool, PoolError> {
        Self::read(paths, evaluation, score, |version| {
            panel(paths, version, score.w_n).map(Some)
        })
    }

    /// A v5 pool that needs no panel statistics yet: its scores are raw.
    pub fn load_unscaled(paths: &PoolPaths, score: &ScoreRules) -> Result<Pool, PoolError> {
        Self::read(paths, Evaluation::V5, score, |_| Ok(None))
    }

    fn read(
        paths: &PoolPaths,
        evaluation: Evaluation,
        score: &ScoreRules,
        panel: impl FnOnce(&str) -> Result<Option<Panel>, PoolError>,
    ) -> Result<Pool, PoolError> {
        score.validate().map_err(PoolError::Rules)?;
        let mut scoring = Scoring::new(score.clone());
        let mut ids = Ids::default();
        let (version, types) = match evaluation {
            Evaluation::V4 => ("v4".to_owned(), Vec::new()),
            Evaluation::V5 => {
                require_private(&paths.v5_config())?;
                let (version, weights) = jsonl::read_document(&paths.v5_config(), checks::config)?;
                scoring.area_weights = weights;
                scoring.panel = panel(&version)?;
                (version, v5_types(paths, score.w_n, &mut ids)?)
            }
        };
        let v4_rows = v4_rows(paths, evaluation, &mut ids)?;
        Ok(Pool {
            evaluation,
            version,
            scoring: Arc::new(scoring),
            types,
            v4_rows,
            line_hashes: ids.line_hashes,
        })
    }
}

fn panel(paths: &PoolPaths, version: &str, w_n: f64) -> Result<Panel, PoolError> {
    let beside_pool = || Some(paths.default_panel()).filter(|path| is_present(path));
    let Some(path) = paths.panel.clone().or_else(beside_pool) else {
        return Some(Panel::built_in())
            .filter(|panel| panel.pool_version == version)
            .ok_or_else(|| PoolError::NoPanel(paths.default_panel()));
    };
    let panel = jsonl::read_document(&path, |json| Panel::parse(json, w_n))?;
    if panel.pool_version != version {
        return Err(PoolError::PanelOfOtherVersion {
            panel: path,
            config: paths.v5_config(),
        });
    }
    Ok(panel)
}

fn v5_types(paths: &PoolPaths, w_n: f64, ids: &mut Ids) -> Result<Vec<TypeRows>, PoolError> {
    let mut types: HashMap<String, TypeRows> = HashMap::new();
    let mut sources = IndexSet::new();
    for part in [Part::T, Part::N] {
        let path = paths.v5_rows(part);
        let needed = part == Part::T || w_n > 0.0;
        if !needed && !is_present(&path) {
            continue;
        }
        require_private(&path)?;
        let rows = ids.read(&path, |fields| {
            let (item, task) = checks::v5_row(fields, part)?;
            let group = types.entry(task.name.clone()).or_insert_with(|| TypeRows {
                task: Arc::new(task.clone()),
                rows: Vec::new(),
            });
            checks::same_type(&group.task, &task)?;
            // The format leaves `source` unchecked, so no value of it may refuse a row.
            let (source, _) = sources.insert_full(fields.text_or("source", "null").ok());
            let row = Row {
                item,
                class: Class::V5(group.task.clone()),
            };
            group.rows.push(SourcedRow { row, source });
            Ok(())
        })?;
        if needed && rows == 0 {
            return Err(Problem::Empty.at(&path, None).into());
        }
    }
    let mut types: Vec<_> = types.into_values().collect();
    for group in &mut types {
        group
            .rows
            .sort_unstable_by(|a, b| a.row.item.id.cmp(&b.row.item.id));
        group.rows.shrink_to_fit();
    }
    types.sort_by_cached_key(|group| group.rows.first().map(|first| first.row.item.id.clone()));
    Ok(types)
}

fn v4_rows(
    paths: &PoolPaths,
    evaluation: Evaluation,
    ids: &mut Ids,
) -> Result<Vec<Row>, PoolError> {
    let path = paths.v4_rows();
    require_private_under(&paths.sealed_dir, &path)?;
    let mut rows = Vec::new();
    ids.read(&path, |fields| {
        if evaluation == Evaluation::V4 || row::v4_class(fields)?.tier.is_public() {
            rows.push(row::v4_row(fields)?);
        }
        Ok(())
    })?;
    rows.sort_unstable_by(|a, b| a.item.id.cmp(&b.item.id));

    let mirror = paths.v4_mirror();
    if is_present(&mirror) {
        require_private_under(&paths.sealed_dir, &mirror)?;
        Ids::default().read(&mirror, |fields| row::any_item(fields).map(drop))?;
    }
    Ok(rows)
}

/// Where each id was first seen. Uses are counted by id, so ids are unique across a pool's files.
#[derive(Default)]
struct Ids {
    seen: HashMap<String, (Rc<Path>, usize)>,
    line_hashes: Vec<tree::Hash>,
}

impl Ids {
    fn read(
        &mut self,
        path: &Path,
        mut visit: impl FnMut(&Fields<'_>) -> Result<(), Problem>,
    ) -> Result<usize, ReadError> {
        let file: Rc<Path> = path.into();
        jsonl::for_each_line(path, MAX_ROWS, |number, line| {
            let fields = Fields::parse(line)?;
            self.line_hashes.push(tree::line_hash(line));
            match self
                .seen
                .insert(fields.string("id")?, (file.clone(), number))
            {
                None => visit(&fields),
                Some((other, first)) if other == file => Err(Problem::RepeatedId(first)),
                Some((other, first)) => Err(Problem::IdOfOtherFile(other.to_path_buf(), first)),
            }
        })
    }
}
