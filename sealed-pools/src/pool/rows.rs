//! A pool's rows, ordered as draws need them. Their texts may stay in the files until they are drawn.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::groups::{GroupFinder, ItemGroup};
use super::tree::{self, Tree};
use crate::fields::Fields;
use crate::item::Item;
use crate::row::{self, AnswerKey, Class};
use crate::taxonomy::TaskType;

#[derive(Default)]
pub(crate) struct Rows {
    /// In the order of their first ids. Empty under v4.
    pub types: Vec<TypeRows>,
    /// Sorted by id. Under v5, only the tiers that supply public items.
    pub v4_rows: Vec<PoolRow>,
    /// Of each row as it stands in its file.
    pub(super) line_hashes: Vec<tree::Hash>,
    /// They stay open, so a row can still be read after `pool add` has replaced its file.
    pub(super) files: Vec<File>,
    /// The first tree that was asked for, with the hash of its secret.
    pub(super) tree: OnceLock<(tree::Hash, Tree)>,
    has_failed: AtomicBool,
}

pub(crate) struct TypeRows {
    pub task: Arc<TaskType>,
    /// Sorted by id.
    pub rows: Vec<SourcedRow>,
}

pub(crate) struct SourcedRow {
    pub row: PoolRow,
    /// Stands for the row's `source`. Rows without one share a number.
    pub source: usize,
}

/// What it takes to choose a row for a draw, and where its item is.
pub(crate) struct PoolRow {
    pub id: Arc<str>,
    pub class: Class,
    pub group: ItemGroup,
    content: Content,
}

enum Content {
    Held(Box<Item>),
    InFile(Line),
}

/// Where a row stands. The limits on files and lines keep each number in range.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// A place in [`Rows::files`].
    pub file: u8,
    /// A place in [`Rows::line_hashes`].
    pub hash: u32,
    pub offset: u64,
    pub length: u32,
}

/// What the reader knows of a row before it is checked.
pub(super) struct Origin<'a> {
    /// The reader shares it. Its own copies would leave a hole in the heap beside each id that stays.
    pub id: Arc<str>,
    /// Without it, the row holds its item.
    pub line: Option<Line>,
    /// Empty if the row has no `group`.
    pub group_field: String,
    pub groups: &'a mut GroupFinder,
}

impl PoolRow {
    pub(super) fn new(item: Item, class: Class, origin: Origin<'_>) -> Self {
        Self {
            id: origin.id,
            group: origin.groups.add(&item, &class, &origin.group_field),
            class,
            content: (origin.line).map_or_else(|| Content::Held(item.into()), Content::InFile),
        }
    }
}

impl Rows {
    pub fn all(&self) -> impl Iterator<Item = &PoolRow> {
        let v5 = self.types.iter().flat_map(|of_type| &of_type.rows);
        v5.map(|sourced| &sourced.row).chain(&self.v4_rows)
    }

    pub(super) fn join_groups(&mut self, finder: GroupFinder) {
        let mut shared = finder.finish();
        let v5 = self.types.iter_mut().flat_map(|of_type| &mut of_type.rows);
        for row in v5.map(|sourced| &mut sourced.row).chain(&mut self.v4_rows) {
            row.group = shared(row.group);
        }
    }

    pub fn find(&self, id: &str) -> Option<&PoolRow> {
        let in_types = self.types.iter().find_map(|of_type| {
            let place = of_type
                .rows
                .binary_search_by_key(&id, |entry| &entry.row.id);
            Some(&of_type.rows.get(place.ok()?)?.row)
        });
        in_types.or_else(|| {
            let place = self.v4_rows.binary_search_by_key(&id, |row| &row.id);
            self.v4_rows.get(place.ok()?)
        })
    }

    /// `None` if its line cannot be read, or is no longer the one that the tree has.
    pub fn with_item<T>(&self, row: &PoolRow, visit: impl FnOnce(&Item) -> T) -> Option<T> {
        match row.content {
            Content::Held(ref item) => Some(visit(item)),
            Content::InFile(line) => {
                let item = self.read(line, &row.class);
                self.has_failed.fetch_or(item.is_none(), Ordering::Relaxed);
                item.as_ref().map(visit)
            }
        }
    }

    /// Whether a row could not be read. The files must then be loaded again.
    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    fn read(&self, line: Line, class: &Class) -> Option<Item> {
        let mut bytes = vec![0; line.length as usize];
        let file = self.files.get(usize::from(line.file))?;
        file.read_exact_at(&mut bytes, line.offset).ok()?;
        let text = str::from_utf8(&bytes).ok()?;
        if self.line_hashes.get(line.hash as usize) != Some(&tree::line_hash(text)) {
            return None;
        }
        let fields = Fields::parse(text).ok()?;
        match class {
            Class::V5(_) => row::v5_item(&fields, AnswerKey::Required).ok(),
            Class::V4(_) => Some(row::v4_row(&fields).ok()?.item),
        }
    }
}
