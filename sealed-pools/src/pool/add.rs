//! Adds rows to a pool, and checks that no item comes back under another id or in another spelling.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::contents::Pool;
use super::error::PoolError;
use super::files::{PoolPaths, is_present};
use super::rows::PoolRow;
use super::tree::Hash;
use super::{checks, history};
use crate::fields::Fields;
use crate::item::Item;
use crate::jsonl::{self, MAX_ROWS, Problem, ReadError};
use crate::row;

const ID: &str = "`id`";
const CONTENT: &str = "state and questions";

/// The items that have been drawn, whether or not a file still holds them.
#[derive(Default)]
pub struct Used {
    pub ids: HashSet<String>,
    /// The id that each [content](Pool::content_of) was drawn under.
    pub contents: HashMap<Hash, String>,
}

/// Rows that may join a pool, by the file that they go to.
pub struct Additions(BTreeMap<PathBuf, Vec<String>>);

/// The same whatever the case, the spacing, and the options' keys and order.
pub(super) fn content(item: &Item) -> Hash {
    let plain = |text: &str| {
        text.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase()
    };
    let questions = item.questions.iter().map(|question| {
        let mut options: Vec<_> = question
            .options
            .iter()
            .map(|(_, text)| plain(text))
            .collect();
        options.sort_unstable();
        (plain(&question.instructions), options)
    });
    let whole = serde_json::json!([plain(&item.state), questions.collect::<Vec<_>>()]);
    Sha256::digest(whole.to_string()).into()
}

impl PoolPaths {
    /// `FILE:LINE` of each of these items, in the order of the files.
    pub fn places_of(&self, ids: &HashSet<&str>) -> Result<IndexMap<String, String>, ReadError> {
        let mut places = IndexMap::new();
        let files = self.row_files();
        for path in files
            .iter()
            .filter(|path| !ids.is_empty() && is_present(path))
        {
            jsonl::for_each_line(path, MAX_ROWS, |number, line| {
                let id = Fields::parse(line)?.string("id")?;
                if ids.contains(id.as_str()) {
                    places.insert(id, format!("{}:{number}", path.display()));
                }
                Ok(())
            })?;
        }
        Ok(places)
    }
}

impl Pool {
    /// Stands for what the item asks.
    pub fn content_of(&self, id: &str) -> Option<Hash> {
        self.rows.with_item(self.rows.find(id)?, content)
    }

    /// `FILE:LINE` of each item that has been drawn under another id, and would so lose its use count.
    /// `paths` are the pool's own, and `earlier` is the pool that it follows.
    pub fn renamed_items(
        &self,
        paths: &PoolPaths,
        earlier: Option<&Pool>,
        used: &Used,
    ) -> Result<Vec<String>, ReadError> {
        let of_earlier = earlier.iter().flat_map(|pool| {
            let drawn = pool.rows.all().filter(|row| used.ids.contains(&*row.id));
            drawn.filter_map(|row| Some((pool.rows.with_item(row, content)?, &*row.id)))
        });
        let mut drawn_as = HashMap::<_, Vec<&str>>::new();
        let stored = used
            .contents
            .iter()
            .map(|(content, id)| (*content, id.as_str()));
        for (content, id) in of_earlier.chain(stored) {
            drawn_as.entry(content).or_default().push(id);
        }
        let is_renamed = |row: &&PoolRow| {
            let is_new = earlier.is_none_or(|earlier| earlier.rows.find(&row.id).is_none());
            let ids = || drawn_as.get(&self.rows.with_item(row, content)?);
            is_new && ids().is_some_and(|ids| !ids.contains(&&*row.id))
        };
        let renamed: HashSet<_> = self
            .rows
            .all()
            .filter(is_renamed)
            .map(|row| &*row.id)
            .collect();
        Ok(paths.places_of(&renamed)?.into_values().collect())
    }

    /// Checks v5 and v4 rows as loading would. `paths` are the pool's own. One bad row refuses all.
    pub fn additions(
        &self,
        paths: &PoolPaths,
        files: &[PathBuf],
        used: &Used,
    ) -> Result<Additions, ReadError> {
        // The files are read again, since a pool leaves out the rows that it never draws.
        let mut ids = HashMap::new();
        let mut contents = HashMap::new();
        let live = paths.row_files();
        let mut counts = HashMap::new();
        for path in live.iter().filter(|path| is_present(path)) {
            let rows = jsonl::for_each_line(path, MAX_ROWS, |number, line| {
                let fields = Fields::parse(line)?;
                ids.insert(fields.string("id")?, (path, number));
                contents
                    .extend(row::any_item(&fields).map(|item| (content(&item), (path, number))));
                Ok(())
            })?;
            counts.insert(path.clone(), rows);
        }
        let mut additions = BTreeMap::<_, Vec<_>>::new();
        for path in files {
            let rows = jsonl::for_each_line(path, MAX_ROWS, |number, line| {
                let (item, target) = self.new_row(paths, &Fields::parse(line)?)?;
                let hash = content(&item);
                let here = (path, number);
                let twins = [
                    (
                        ID,
                        ids.insert(item.id.clone(), here),
                        used.ids.contains(&item.id),
                    ),
                    (
                        CONTENT,
                        contents.insert(hash, here),
                        used.contents.contains_key(&hash),
                    ),
                ];
                for (what, twin, is_retired) in twins {
                    let twin = twin.map(|(file, line)| format!("{}:{line}", file.display()));
                    if let Some(twin) = twin.or(is_retired.then(|| "a retired item".into())) {
                        return Err(Problem::Duplicate(what, twin));
                    }
                }
                let count = counts.entry(target.clone()).or_default();
                *count += 1;
                additions.entry(target).or_default().push(line.to_owned());
                if *count > MAX_ROWS {
                    Err(Problem::TooManyRows(MAX_ROWS))
                } else {
                    Ok(())
                }
            })?;
            if rows == 0 {
                return Err(Problem::Empty.at(path, None));
            }
        }
        Ok(Additions(additions))
    }

    /// The item, and the file that it belongs in.
    fn new_row(&self, paths: &PoolPaths, fields: &Fields<'_>) -> Result<(Item, PathBuf), Problem> {
        if fields.has("question") && !fields.has("questions") {
            return Ok((row::v4_row(fields)?.item, paths.v4_rows()));
        }
        let (item, task) = checks::v5_row(fields, fields.named("part")?)?;
        let Some(known) = self
            .rows
            .types
            .iter()
            .find(|group| group.task.name == task.name)
        else {
            let rule =
                "one of the pool's, since another changes what a score means; make a new version";
            return Err(Problem::invalid("task_type", rule));
        };
        checks::same_type(&known.task, &task)?;
        Ok((item, paths.v5_rows(task.part)))
    }
}

impl Additions {
    pub fn rows(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// Every file is written in full before any is replaced, so a full disk changes nothing.
    pub fn write(self) -> Result<(), PoolError> {
        let extend = |path: &Path, lines: &[String]| -> io::Result<_> {
            let path = path.canonicalize()?;
            let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            io::copy(&mut File::open(&path)?, &mut new)?;
            // The file's last line may lack its end.
            writeln!(new, "\n{}", lines.join("\n"))?;
            new.as_file().sync_all()?;
            Ok((new, path))
        };
        let staged = self.0.iter().map(|(path, lines)| {
            extend(path, lines).map_err(|error| PoolError::Write(path.clone(), error))
        });
        let staged = staged.collect::<Result<Vec<_>, _>>()?;
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        for (path, lines) in &self.0 {
            history::note_addition(path, now.as_nanos() as u64, lines.len())
                .map_err(|error| PoolError::Write(history::path_of(path), error))?;
        }
        staged.into_iter().try_for_each(|(new, path)| {
            new.persist(&path)
                .map(drop)
                .map_err(|failure| PoolError::Write(path, failure.error))
        })
    }
}
