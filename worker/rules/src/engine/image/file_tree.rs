//! The files that a stack of layers leaves in place.

use std::collections::BTreeMap;

use reax_protocol::screen::{Entry, Kind};

const WHITEOUT: &str = ".wh.";
/// Hides all that lower layers put in its folder. Any longer name is an ordinary whiteout.
const OPAQUE: &str = ".wh..wh..opq";
/// As in Linux.
const MAX_LINKS_FOLLOWED: usize = 40;
const MAX_FOLDER_BYTES: usize = 4096;

pub(super) struct FileTree<'a>(BTreeMap<&'a str, &'a Entry>);

impl<'a> FileTree<'a> {
    pub fn of(layers: &'a [Vec<Entry>]) -> Self {
        let mut tree = Self(BTreeMap::new());
        for layer in layers {
            // A whiteout acts on lower layers only, wherever it stands in its own.
            for marker in layer.iter().filter(|entry| entry.kind == Kind::Whiteout) {
                let (folder, name) = marker.path.rsplit_once('/').unwrap_or_default();
                if name == OPAQUE {
                    tree.clear(folder);
                } else if let Some(name) =
                    name.strip_prefix(WHITEOUT).filter(|name| !name.is_empty())
                {
                    let path = format!("{folder}/{name}");
                    tree.0.remove(path.as_str());
                    tree.clear(&path);
                }
            }
            for entry in layer.iter().filter(|entry| entry.kind != Kind::Whiteout) {
                if entry.kind != Kind::Folder {
                    tree.clear(&entry.path);
                }
                tree.0.insert(&entry.path, entry);
            }
        }
        tree
    }

    fn clear(&mut self, folder: &str) {
        use std::ops::Bound::{Included, Unbounded};
        let prefix = format!("{folder}/");
        let from = self
            .0
            .range::<str, _>((Included(prefix.as_str()), Unbounded));
        let inside: Vec<_> = from
            .map(|row| *row.0)
            .take_while(|path| path.starts_with(&prefix))
            .collect();
        for path in inside {
            self.0.remove(path);
        }
    }

    /// The entry `name` in `folder`, whose own path may lead through links.
    pub fn get(&self, folder: &str, name: &str) -> Option<&'a Entry> {
        if folder.len() > MAX_FOLDER_BYTES {
            return None;
        }
        let mut ahead: Vec<&str> = folder.rsplit('/').collect();
        let mut path = String::new();
        let mut links = 0;
        while let Some(part) = ahead.pop() {
            if part == ".." {
                path.truncate(path.rfind('/').unwrap_or(0));
            } else if !["", "."].contains(&part) {
                let next = format!("{path}/{part}");
                let Some(Kind::Symlink(target)) = self.0.get(&*next).map(|entry| &entry.kind)
                else {
                    path = next;
                    continue;
                };
                links += 1;
                if links > MAX_LINKS_FOLLOWED {
                    return None;
                } else if target.starts_with('/') {
                    path.clear();
                }
                ahead.extend(target.rsplit('/'));
            }
        }
        self.0.get(format!("{path}/{name}").as_str()).copied()
    }
}
