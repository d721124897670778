//! Reads JSON Lines within fixed limits, and says where a file is wrong.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

pub const MAX_LINE_BYTES: usize = 16 << 20;
/// The most rows in one pool or item file.
pub const MAX_ROWS: usize = 2_000_000;
const MAX_FILE_BYTES: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub struct ReadError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub problem: Problem,
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path.display(), self.problem),
            None => write!(f, "{}: {}", self.path.display(), self.problem),
        }
    }
}

/// What is wrong with a file or a row. It never holds serde's message, which may quote a value.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Io(io::Error),
    #[error("not UTF-8 text; save the file as UTF-8")]
    NotUtf8,
    #[error("longer than {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    #[error("larger than {} GiB", MAX_FILE_BYTES >> 30)]
    TooLarge,
    #[error("more than {0} rows")]
    TooManyRows(usize),
    #[error("the file has no rows")]
    Empty,
    #[error(
        "not one complete JSON object, near column {0}; a row takes one line, and JSON has no NaN, \
         comments or trailing commas"
    )]
    Syntax(usize),
    #[error("not a JSON object")]
    NotAnObject,
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("`{0}` must be {1}")]
    Invalid(&'static str, String),
    #[error("only these keys are allowed: {}", .0.join(", "))]
    UnknownKey(Vec<&'static str>),
    #[error("the same `id` as line {0}")]
    RepeatedId(usize),
    #[error("the same `id` as {}:{}", .0.display(), .1)]
    IdOfOtherFile(PathBuf, usize),
    #[error("it has the {0} of {1}")]
    Duplicate(&'static str, String),
    /// A problem inside one part of a row, such as a question.
    #[error("{0}: {1}")]
    Within(String, Box<Problem>),
}

impl Problem {
    pub(crate) fn invalid(field: &'static str, rule: impl Into<String>) -> Self {
        Self::Invalid(field, rule.into())
    }

    pub(crate) fn within(self, place: impl Into<String>) -> Self {
        Self::Within(place.into(), Box::new(self))
    }

    /// Only for a miner's own files: the ids of a pool are secret.
    pub(crate) fn naming_item(self, id: &str) -> Self {
        self.within(format!("item {id:?}"))
    }

    pub(crate) fn at(self, path: &Path, line: Option<usize>) -> ReadError {
        ReadError {
            path: path.to_owned(),
            line,
            problem: self,
        }
    }
}

/// Calls `visit` with the number and text of each line that is not blank, and counts those lines.
pub(crate) fn for_each_line(
    path: &Path,
    max_rows: usize,
    mut visit: impl FnMut(usize, &str) -> Result<(), Problem>,
) -> Result<usize, ReadError> {
    for_each_line_with_offset(path, max_rows, |number, _, line| visit(number, line))
}

/// The same, and `visit` is also told at which byte of the file the text starts.
pub(crate) fn for_each_line_with_offset(
    path: &Path,
    max_rows: usize,
    visit: impl FnMut(usize, u64, &str) -> Result<(), Problem>,
) -> Result<usize, ReadError> {
    // A file that is past a limit is refused before any row is parsed and kept. A pipe has one pass.
    match path.metadata() {
        Ok(metadata) if metadata.len() > MAX_FILE_BYTES => {
            return Err(Problem::TooLarge.at(path, None));
        }
        Ok(metadata) if metadata.is_file() => drop(scan(path, max_rows, |_, _, _| Ok(()))?),
        _ => {}
    }
    scan(path, max_rows, visit)
}

fn scan(
    path: &Path,
    max_rows: usize,
    mut visit: impl FnMut(usize, u64, &str) -> Result<(), Problem>,
) -> Result<usize, ReadError> {
    let io_error = |error| Problem::Io(error).at(path, None);
    let mut reader = BufReader::new(File::open(path).map_err(io_error)?);
    let mut bytes = Vec::new();
    let mut rows = 0;
    let mut total = 0;
    for number in 1.. {
        bytes.clear();
        let mut limited = reader.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        if limited.read_until(b'\n', &mut bytes).map_err(io_error)? == 0 {
            break;
        }
        let here = |problem: Problem| problem.at(path, Some(number));
        total += bytes.len() as u64;
        if total > MAX_FILE_BYTES {
            return Err(here(Problem::TooLarge));
        }
        let line = text(&bytes).map_err(here)?;
        let offset = total - line.len() as u64;
        let line = line.trim_end();
        if line.is_empty() {
            continue;
        }
        rows += 1;
        if rows > max_rows {
            return Err(here(Problem::TooManyRows(max_rows)));
        }
        visit(number, offset, line).map_err(here)?;
    }
    Ok(rows)
}

/// Reads a file that holds one JSON value, within the limit for a line.
pub(crate) fn read_document<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, Problem>,
) -> Result<T, ReadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_LINE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(Problem::Io)
        .and_then(|_| parse(text(&bytes)?))
        .map_err(|problem| problem.at(path, None))
}

fn text(bytes: &[u8]) -> Result<&str, Problem> {
    if bytes.len() > MAX_LINE_BYTES {
        return Err(Problem::TooLong);
    }
    Ok(str::from_utf8(bytes)
        .map_err(|_| Problem::NotUtf8)?
        .trim_start_matches('\u{feff}'))
}
