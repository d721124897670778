//! Reads a list of items that the owner has written, or that a command has printed.

use std::path::Path;

use crate::fields::Fields;
use crate::jsonl::{self, Problem, ReadError};

/// Each line is an id, or a JSON object with one. Gives each with the number of its line.
pub fn read_item_ids(path: &Path, max_rows: usize) -> Result<Vec<(usize, String)>, ReadError> {
    let mut ids = Vec::new();
    jsonl::for_each_line(path, max_rows, |number, line| {
        let line = line.trim();
        let id = if line.starts_with('{') {
            Fields::parse(line)?.string("id")?
        } else {
            line.into()
        };
        ids.push((number, id));
        Ok(())
    })?;
    if ids.is_empty() {
        return Err(Problem::Empty.at(path, None));
    }
    Ok(ids)
}
