//! Reads the owner's files into a [`Pool`]. One bad row refuses the whole pool.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;

use super::checks;
use super::contents::Pool;
use super::error::PoolError;
use super::files::{PoolPaths, is_present, require_private, require_private_under};
use super::groups::GroupFinder;
use super::rows::{Line, Origin, PoolRow, Rows, SourcedRow, TypeRows};
use super::tree;
use crate::fields::Fields;
use crate::jsonl::{self, MAX_ROWS, Problem, ReadError};
use crate::row::{self, Class};
use crate::rules::{Evaluation, ScoreRules};
use crate::score::Scoring;
use crate::score::panel::Panel;
use crate::taxonomy::Part;

/// Where the items of a loaded pool are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Texts {
    InMemory,
    LeftInFiles,
}

impl Pool {
    /// Reads only the files that `evaluation` draws from, and holds every item in memory.
    pub fn load(
        paths: &PoolPaths,
        evaluation: Evaluation,
        score: &ScoreRules,
    ) -> Result<Pool, PoolError> {
        let rows = || read_rows(paths, evaluation, score.w_n > 0.0, Texts::InMemory);
        Self::with_rows(paths, evaluation, score, rows)
    }

    /// A v5 pool that needs no panel statistics yet: its scores are raw.
    pub fn load_unscaled(paths: &PoolPaths, score: &ScoreRules) -> Result<Pool, PoolError> {
        let rows = || read_rows(paths, Evaluation::V5, score.w_n > 0.0, Texts::InMemory);
        Self::read(paths, Evaluation::V5, score, |_| Ok(None), rows)
    }

    pub(super) fn with_rows(
        paths: &PoolPaths,
        evaluation: Evaluation,
        score: &ScoreRules,
        rows: impl FnOnce() -> Result<Arc<Rows>, PoolError>,
    ) -> Result<Pool, PoolError> {
        let panel = |version: &str| panel(paths, version, score.w_n).map(Some);
        Self::read(paths, evaluation, score, panel, rows)
    }

    fn read(
        paths: &PoolPaths,
        evaluation: Evaluation,
        score: &ScoreRules,
        panel: impl FnOnce(&str) -> Result<Option<Panel>, PoolError>,
        rows: impl FnOnce() -> Result<Arc<Rows>, PoolError>,
    ) -> Result<Pool, PoolError> {
        score.validate().map_err(PoolError::Rules)?;
        let mut scoring = Scoring::new(score.clone());
        let version = match evaluation {
            Evaluation::V4 => "v4".to_owned(),
            Evaluation::V5 => {
                require_private(&paths.v5_config())?;
                let (version, weights) = jsonl::read_document(&paths.v5_config(), checks::config)?;
                scoring.area_weights = weights;
                scoring.panel = panel(&version)?;
                version
            }
        };
        Ok(Pool {
            evaluation,
            version,
            scoring: Arc::new(scoring),
            rows: rows()?,
            has_groups: true,
        })
    }
}

pub(super) fn read_rows(
    paths: &PoolPaths,
    evaluation: Evaluation,
    needs_part_n: bool,
    texts: Texts,
) -> Result<Arc<Rows>, PoolError> {
    let mut reader = Reader::new(texts);
    if evaluation == Evaluation::V5 {
        reader.rows.types = v5_types(paths, needs_part_n, &mut reader)?;
    }
    reader.rows.v4_rows = v4_rows(paths, evaluation, &mut reader)?;
    reader.rows.line_hashes.shrink_to_fit();
    drop(reader.seen);
    reader.rows.join_groups(reader.groups);
    Ok(reader.rows.into())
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

fn v5_types(
    paths: &PoolPaths,
    needs_part_n: bool,
    reader: &mut Reader,
) -> Result<Vec<TypeRows>, PoolError> {
    let mut types: HashMap<String, TypeRows> = HashMap::new();
    let mut sources = IndexSet::new();
    for part in [Part::T, Part::N] {
        let path = paths.v5_rows(part);
        let needed = part == Part::T || needs_part_n;
        if !needed && !is_present(&path) {
            continue;
        }
        require_private(&path)?;
        let rows = reader.read(&path, |fields, origin| {
            let (item, task) = checks::v5_row(fields, part)?;
            let of_type = types.entry(task.name.clone()).or_insert_with(|| TypeRows {
                task: Arc::new(task.clone()),
                rows: Vec::new(),
            });
            checks::same_type(&of_type.task, &task)?;
            // The format leaves `source` unchecked, so no value of it may refuse a row.
            let (source, _) = sources.insert_full(fields.text_or("source", "null").ok());
            let row = PoolRow::new(item, Class::V5(of_type.task.clone()), origin);
            of_type.rows.push(SourcedRow { row, source });
            Ok(())
        })?;
        if needed && rows == 0 {
            return Err(Problem::Empty.at(&path, None).into());
        }
    }
    let mut types: Vec<_> = types.into_values().collect();
    for of_type in &mut types {
        of_type
            .rows
            .sort_unstable_by(|a, b| a.row.id.cmp(&b.row.id));
        of_type.rows.shrink_to_fit();
    }
    types.sort_by_cached_key(|of_type| of_type.rows.first().map(|first| first.row.id.clone()));
    Ok(types)
}

fn v4_rows(
    paths: &PoolPaths,
    evaluation: Evaluation,
    reader: &mut Reader,
) -> Result<Vec<PoolRow>, PoolError> {
    require_private_v4(paths)?;
    let mut rows = Vec::new();
    reader.read(&paths.v4_rows(), |fields, origin| {
        if evaluation == Evaluation::V4 || row::v4_class(fields)?.tier.is_public() {
            let row = row::v4_row(fields)?;
            rows.push(PoolRow::new(row.item, row.class, origin));
        }
        Ok(())
    })?;
    rows.sort_unstable_by(|a, b| a.id.cmp(&b.id));

    let mirror = paths.v4_mirror();
    if is_present(&mirror) {
        Reader::new(Texts::InMemory).read(&mirror, |fields, _| row::any_item(fields).map(drop))?;
    }
    Ok(rows)
}

pub(super) fn require_private_v4(paths: &PoolPaths) -> Result<(), PoolError> {
    let mirror = Some(paths.v4_mirror()).filter(|mirror| is_present(mirror));
    let mut files = [paths.v4_rows()].into_iter().chain(mirror);
    files.try_for_each(|path| require_private_under(&paths.sealed_dir, &path))
}

struct Reader {
    texts: Texts,
    /// Where each id was first seen. Uses are counted by id, so ids are unique across a pool's files.
    seen: HashMap<Arc<str>, (Rc<Path>, usize)>,
    groups: GroupFinder,
    rows: Rows,
}

impl Reader {
    fn new(texts: Texts) -> Self {
        Self {
            texts,
            seen: HashMap::new(),
            groups: GroupFinder::default(),
            rows: Rows::default(),
        }
    }

    /// `visit` is given a row's line only if the row can be read from there again.
    fn read(
        &mut self,
        path: &Path,
        mut visit: impl FnMut(&Fields<'_>, Origin<'_>) -> Result<(), Problem>,
    ) -> Result<usize, ReadError> {
        let is_left = self.texts == Texts::LeftInFiles && path.is_file();
        let place = self.rows.files.len() as u8;
        if is_left {
            let file = File::open(path).map_err(|error| Problem::Io(error).at(path, None))?;
            self.rows.files.push(file);
        }
        let file: Rc<Path> = path.into();
        jsonl::for_each_line_with_offset(path, MAX_ROWS, |number, offset, text| {
            let fields = Fields::parse(text)?;
            let line = Line {
                file: place,
                hash: self.rows.line_hashes.len() as u32,
                offset,
                length: text.len() as u32,
            };
            self.rows.line_hashes.push(tree::line_hash(text));
            let origin = Origin {
                id: fields.string("id")?.into(),
                line: is_left.then_some(line),
                group_field: fields.text_or("group", "")?,
                groups: &mut self.groups,
            };
            match self.seen.insert(origin.id.clone(), (file.clone(), number)) {
                None => visit(&fields, origin),
                Some((other, first)) if other == file => Err(Problem::RepeatedId(first)),
                Some((other, first)) => Err(Problem::IdOfOtherFile(other.to_path_buf(), first)),
            }
        })
    }
}
